//! Reads `tables/constants.txt`.

use crate::signature::Kind;

pub struct Constant {
    pub kind: Kind,
    /// Without `MPI_`.
    pub name: &'static str,
    /// For each ABI, the value in C and in Fortran, as the table spells it.
    pub values: [[Option<&'static str>; 2]; 3],
}

pub fn read() -> Vec<Constant> {
    let (mut constants, mut kind) = (Vec::new(), Kind::Unused);
    for words in crate::lines(include_str!("../tables/constants.txt")) {
        match words[..] {
            [group] => kind = crate::kind(group.trim_matches(['[', ']'])),
            [name, standard, mpich, open_mpi] => {
                constants.push(Constant { kind, name, values: [standard, mpich, open_mpi].map(cell) });
            }
            _ => panic!("constants.txt has a bad line: {words:?}"),
        }
    }
    constants
}

fn cell(text: &'static str) -> [Option<&'static str>; 2] {
    let (c, fortran) = text.split_once('/').unwrap_or((text, text));
    [c, fortran].map(|value| (value != "-").then_some(value))
}

impl Constant {
    pub fn standard(&self) -> i64 {
        let text = self.values[0][0].expect("the standard ABI has every constant");
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
        parsed.unwrap_or_else(|_| panic!("{text} is no number"))
    }

    pub fn is_address(&self) -> bool {
        matches!(self.kind, Kind::Buffer | Kind::Status | Kind::Weight)
    }
}
