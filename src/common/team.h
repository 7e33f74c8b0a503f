/* How many threads are worth starting now, and a barrier for them.
 *
 * Threads that wait for each other crawl once the system takes turns among them and other programs. So the team shrinks
 * while this process is often preempted, and tries again later. No result depends on its size. */
#ifndef MAXENT_TEAM_H
#define MAXENT_TEAM_H

#ifdef _OPENMP
#include <omp.h>
#define thread_number omp_get_thread_num
#define team_size omp_get_num_threads
#else
#define thread_number() 0
#define team_size() 1
#endif

typedef struct { int arrived, round; } Barrier;

#if defined(_OPENMP) && defined(__GNUC__) && !defined(_WIN32)
#include <sched.h>
#include <sys/resource.h>

/* A scheduler's turn lasts a few milliseconds. Preemptions are counted over a few turns. */
#define WATCHED_SECONDS 0.012
/* Each second, a thread that shares its core is preempted over 120 times, and one that has its own about 10 times. */
#define CROWDED_RATE 90.
#define RATE_PER_THREAD 10.
/* The wait before a larger team is tried again doubles with each failure, from the first to the second. */
#define MIN_PAUSE 0.06
#define MAX_PAUSE 1.0
/* After about five microseconds, the awaited thread may need this core. */
#define SPINS 4000

static inline int team(int wanted) {
    static __thread struct { double since, retry_at, pause; long preemptions; int halvings; } crowd;
    if (wanted <= 1) return 1;
    double now = omp_get_wtime(), elapsed = now - crowd.since;
    if (elapsed > WATCHED_SECONDS) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        int running = wanted >> crowd.halvings;
        double allowed = elapsed * (CROWDED_RATE + RATE_PER_THREAD * running);
        if (running > 1 && crowd.since > 0 && usage.ru_nivcsw - crowd.preemptions > allowed + 1) {
            crowd.halvings++;
            crowd.pause = crowd.pause < MIN_PAUSE ? MIN_PAUSE : crowd.pause < MAX_PAUSE ? 2 * crowd.pause : MAX_PAUSE;
            crowd.retry_at = now + crowd.pause;
        } else if (now > crowd.retry_at) {
            if (crowd.halvings) crowd.halvings--;
            else crowd.pause /= 2;
            crowd.retry_at = now + MIN_PAUSE;
        }
        crowd.since = now;
        crowd.preemptions = usage.ru_nivcsw;
    }
    return wanted >> crowd.halvings ? wanted >> crowd.halvings : 1;
}

/* OpenMP's own barrier makes a system call, which takes longer than the work between two of these. */
static inline void wait_for_team(Barrier *barrier) {
    int size = team_size(), round = __atomic_load_n(&barrier->round, __ATOMIC_RELAXED);
    if (size == 1) return;
    if (__atomic_add_fetch(&barrier->arrived, 1, __ATOMIC_ACQ_REL) == size) {
        __atomic_store_n(&barrier->arrived, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&barrier->round, !round, __ATOMIC_RELEASE);
    } else
        for (long spins = 0; __atomic_load_n(&barrier->round, __ATOMIC_ACQUIRE) == round; spins++)
            if (spins > SPINS) sched_yield();
}
#else
static inline int team(int wanted) { return wanted; }
static inline void wait_for_team(Barrier *barrier) {
#ifdef _OPENMP
#pragma omp barrier
#endif
}
#endif

#endif
