/* Stands for an OpenSHMEM library. */
void shmem_init(void);

void shmem_init(void) {}
