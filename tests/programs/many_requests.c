/* Long arrays of requests, which the program changes between its calls in every way that it may.
 * Rank 1 sends a tag whenever rank 0 asks for it. */
#include <string.h>

#include "common.h"

enum { COUNT = 200, ASKING = 30000, NO_MORE = -1 };

static MPI_Request requests[COUNT], others[COUNT];

static void ask(int tag) { MPI_Send(&tag, 1, MPI_INT, 1, ASKING, MPI_COMM_WORLD); }

static void post(MPI_Request *request, int tag) { MPI_Irecv(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, request); }

static void post_all(MPI_Request *array, int first_tag) {
    for (int i = 0; i < COUNT; i++) post(&array[i], first_tag + i);
}

/* Asks for `tag`, and finds it at `index`, with each of the four calls in turn. */
static void expect(MPI_Request *array, int count, int tag, int index) {
    static int turn;
    int found = 0, indices[COUNT] = {0};
    MPI_Status statuses[COUNT];
    ask(tag);
    switch (turn++ % 4) {
        case 0: found = MPI_Waitany(count, array, indices, statuses) == MPI_SUCCESS; break;
        case 1: MPI_Waitsome(count, array, &found, indices, statuses); break;
        case 2:
            while (!found) MPI_Testany(count, array, indices, &found, statuses);
            break;
        default:
            while (!found) MPI_Testsome(count, array, &found, indices, statuses);
    }
    CHECK(found == 1 && indices[0] == index && statuses[0].MPI_TAG == tag);
}

static void expect_none(MPI_Request *array) {
    int index, flag;
    MPI_Waitany(COUNT, array, &index, MPI_STATUS_IGNORE);
    MPI_Testall(COUNT, array, &flag, MPI_STATUSES_IGNORE);
    CHECK(index == MPI_UNDEFINED && flag);
}

static void scattered_and_posted_again(void) {
    post_all(requests, 0);
    for (int step = 0; step < 2 * COUNT; step++) {
        int index = step * 7 % COUNT;
        expect(requests, COUNT, index, index);
        if (step < COUNT) post(&requests[index], index);
    }
    expect_none(requests);
}

static void moved(void) {
    post_all(requests, 0);
    for (int count = COUNT; count > 0; count--) {
        expect(requests, count, count == COUNT ? 0 : count, 0);
        requests[0] = requests[count - 1];
    }
    post_all(requests, 0);
    for (int first = 0; first < COUNT; first++) expect(requests + first, COUNT - first, first, 0);
    post_all(requests, 0);
    for (int i = 0; i < COUNT / 2; i++) {
        expect(requests, COUNT, i, i);
        MPI_Request last = requests[COUNT - 1 - i];
        requests[COUNT - 1 - i] = MPI_REQUEST_NULL;
        requests[i] = last;
        expect(requests, COUNT, COUNT - 1 - i, i);
    }
}

static void two_arrays(void) {
    post_all(requests, 0);
    post_all(others, COUNT);
    for (int i = 0; i < COUNT; i++) {
        if (i % 10 == 9) {
            MPI_Request swapped = requests[i];
            requests[i] = others[i];
            others[i] = swapped;
        }
        expect(requests, COUNT, i % 10 == 9 ? COUNT + i : i, i);
        expect(others, COUNT, i % 10 == 9 ? i : COUNT + i, i);
    }
}

/* Requests that are ended by other calls, or taken out of the array while they are under way. */
static void taken_out(void) {
    int flag;
    post_all(requests, 0);
    MPI_Testall(COUNT, requests, &flag, MPI_STATUSES_IGNORE);
    CHECK(!flag);
    ask(5);
    MPI_Wait(&requests[5], MPI_STATUS_IGNORE);
    post(&requests[5], COUNT);
    expect(requests, COUNT, COUNT, 5);
    memcpy(others, requests, sizeof requests);
    for (int i = 0; i < COUNT; i++) requests[i] = MPI_REQUEST_NULL;
    expect_none(requests);
    for (int i = 0; i < COUNT; i++)
        if (i != 5) ask(i);
    for (flag = 0; !flag;) MPI_Testall(COUNT, others, &flag, MPI_STATUSES_IGNORE);
    expect_none(others);
}

static void persistent(void) {
    for (int i = 0; i < COUNT; i++) MPI_Recv_init(NULL, 0, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
    for (int step = 0; step < 20; step++) {
        expect_none(requests);
        MPI_Start(&requests[step % 3 * 70]);
        expect(requests, COUNT, step % 3 * 70, step % 3 * 70);
    }
    for (int i = 0; i < COUNT; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    if (start() == 0) {
        scattered_and_posted_again();
        moved();
        two_arrays();
        taken_out();
        persistent();
        ask(NO_MORE);
    } else {
        for (int tag = 0; tag != NO_MORE;) {
            MPI_Recv(&tag, 1, MPI_INT, 0, ASKING, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (tag != NO_MORE) MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
        }
    }
    return MPI_Finalize();
}
