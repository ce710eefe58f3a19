/* Cores pass values round a ring. Any core that leaves a barrier early reads a stale one. */
#include "nn_board.h"
#include "nn_port.h"

enum { FORKS = 3, ROUNDS = 40 };

static volatile int slots[8], faults[8], visits[8];

static void pass_round(void *argument, int core)
{
    const int cores = *(int *)argument, neighbour = (core + 1) % cores;
    for (int round = 1; round <= ROUNDS; round++) {
        for (volatile int delay = 0; delay < (core + round) % cores * 200; delay++) {
        }
        slots[core] = round;
        BARRIER();
        faults[core] += slots[neighbour] != round;
        BARRIER();
    }
    visits[core]++;
}

int main(void)
{
    int cores = CORES, one = 1, wrong = nn_port_open();
    for (int i = 0; i < FORKS; i++) {
        nn_fork(pass_round, &cores, cores);
        nn_fork(pass_round, &one, one);
    }
    for (int core = 0; core < 8; core++)
        wrong |= faults[core] || visits[core] != (core == 0 ? 2 * FORKS : core < cores ? FORKS : 0);
    nn_board_print(wrong ? "out of step\n" : "in step\n");
    return 0;
}
