/* Collectives on the rows and the columns of a 2 x 2 grid at once, posted in an order that differs between ranks. */
#include "common.h"

int main(void) {
    int rank = start(), along_row[1] = {rank}, along_column[2] = {rank};
    MPI_Comm row, column;
    MPI_Request requests[2];
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &row);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &column);

    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank % 2) MPI_Iallreduce(MPI_IN_PLACE, along_row, 1, MPI_INT, MPI_SUM, row, &requests[0]);
        else MPI_Iallreduce(MPI_IN_PLACE, along_column, 2, MPI_INT, MPI_SUM, column, &requests[1]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(along_row[0] == rank / 2 * 4 + 1 && along_column[0] == rank % 2 * 2 + 2);
    return MPI_Finalize();
}
