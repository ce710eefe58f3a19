/* The cores. nn_fork runs nn_run_steps on each of them. */
#ifdef __EMUL__
/* The SDK's emulation has one core and links no threads, so the cores take turns from barrier to barrier. */
#include <ucontext.h>

static ucontext_t nn_caller, nn_cores[NN_CORES];
static int nn_running;
static void *nn_forked;

static void nn_barrier(void)
{
    ucontext_t *const leaving = &nn_cores[nn_running];
    nn_running = (nn_running + 1) % NN_CORES;
    swapcontext(leaving, &nn_cores[nn_running]);
}

static void nn_start_core(void)
{
    nn_run_steps(nn_forked, nn_running);
    nn_running++;
}

static void nn_fork(void *argument)
{
    static char stacks[NN_CORES][1 << 16];
    static int core; /* getcontext may clobber registers */
    for (core = 0; core < NN_CORES; core++) {
        getcontext(&nn_cores[core]);
        nn_cores[core].uc_stack.ss_sp = stacks[core];
        nn_cores[core].uc_stack.ss_size = sizeof stacks[core];
        nn_cores[core].uc_link = core + 1 < NN_CORES ? &nn_cores[core + 1] : &nn_caller;
        makecontext(&nn_cores[core], nn_start_core, 0);
    }
    nn_forked = argument;
    nn_running = 0;
    swapcontext(&nn_caller, &nn_cores[0]);
}
#else
#ifdef __GAP9__
#error "nntool generates code for GAP8, whose cluster's master core is one of the team"
#endif

static inline void nn_barrier(void)
{
    __asm__ volatile("" ::: "memory");
    pi_cl_team_barrier();
    __asm__ volatile("" ::: "memory");
}

static void nn_start_core(void *argument)
{
    nn_run_steps(argument, (int)pi_core_id());
}

static void nn_fork(void *argument)
{
    pi_cl_team_fork(NN_CORES, nn_start_core, argument);
}
#endif
