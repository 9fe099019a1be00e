//! The two ways in which real MPIs factor a number of ranks for `MPI_Dims_create`. Both give descending factors.

use std::cmp::Reverse;

/// MPICH's: the largest and the smallest factor are as close as can be. Then the small factors are as large as can be.
pub fn balanced(product: i32, count: usize) -> Vec<i32> {
    let small = (2..=product.isqrt()).filter(|factor| product % factor == 0);
    let mut divisors: Vec<_> = small.flat_map(|factor| [factor, product / factor]).chain([product]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    // Dimensions beyond one for each prime factor are 1, and one such is enough to settle the spread.
    let searched = count.min(primes(product).len() + 1);
    let mut best = dealt(product, searched);
    search(product, searched, &divisors, &mut Vec::new(), &mut best);
    best.resize(count, 1);
    best
}

/// Tries every way to continue `chosen` with factors of `rest` from `divisors` that can still improve on `best`.
fn search(rest: i32, count: usize, divisors: &[i32], chosen: &mut Vec<i32>, best: &mut Vec<i32>) {
    let spread = |factors: &[i32]| factors[0] - factors[factors.len() - 1];
    let merit =
        |factors: &[i32]| (Reverse(spread(factors)), factors.iter().rev().copied().collect::<Vec<_>>());
    if rest == 1 {
        let mut found = chosen.clone();
        found.resize(count, 1);
        if count > 0 && merit(&found) > merit(best) {
            *best = found;
        }
        return;
    }
    let left = (count - chosen.len()) as u32;
    let reaches = |factor: i32, product| factor.checked_pow(left).is_none_or(|most| most > product);
    for (index, &factor) in divisors.iter().enumerate() {
        // No factor may fall further below the first than the best spread so far.
        let least = (chosen.first().unwrap_or(&factor) - spread(best)).max(1);
        if rest % factor == 0 && factor >= least && reaches(factor, rest - 1) && !reaches(least, rest) {
            chosen.push(factor);
            search(rest / factor, count, &divisors[..=index], chosen, best);
            chosen.pop();
        }
    }
}

/// Open MPI's: each prime factor, the largest first, goes to the dimension that is smallest so far.
pub fn dealt(product: i32, count: usize) -> Vec<i32> {
    let mut factors = vec![1; count];
    for prime in primes(product).into_iter().rev() {
        factors.iter_mut().min().into_iter().for_each(|smallest| *smallest *= prime);
    }
    factors.sort_unstable_by_key(|&factor| Reverse(factor));
    factors
}

/// In ascending order, each as often as it divides.
fn primes(mut product: i32) -> Vec<i32> {
    let mut found = Vec::new();
    for factor in 2..=product.isqrt() {
        while product % factor == 0 {
            found.push(factor);
            product /= factor;
        }
    }
    found.extend((product > 1).then_some(product));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn balanced_factors_have_the_least_spread() {
        assert_eq!(balanced(72, 2), [9, 8]);
        assert_eq!(balanced(5040, 3), [21, 16, 15]);
        assert_eq!(balanced(16384, 3), [32, 32, 16]);
        assert_eq!(balanced(14, 3), [7, 2, 1]);
        assert_eq!(balanced(i32::MAX, 2), [i32::MAX, 1]);
        assert_eq!(balanced(1, 0), []);
        assert_eq!(balanced(1, 2), [1, 1]);
        assert_eq!(balanced(1 << 30, 40), [[2; 30].as_slice(), &[1; 10]].concat());
    }

    #[test]
    fn the_number_with_the_most_divisors_is_factored_into_any_number_of_dimensions() {
        for count in 1..20 {
            assert_eq!(balanced(2_095_133_040, count).iter().product::<i32>(), 2_095_133_040);
        }
    }

    #[test]
    fn dealt_factors_are_open_mpis() {
        assert_eq!(dealt(72, 2), [12, 6]);
        assert_eq!(dealt(5040, 3), [20, 18, 14]);
        assert_eq!(dealt(14, 3), [7, 2, 1]);
    }
}
