/* What the CPU and the OpenMP runtime offer. This is baseline code: it must run before any wider module loads. */
#ifdef _OPENMP
#include <omp.h>
static const int has_openmp = 1;
static int default_threads(void) { return omp_get_max_threads(); }
static void set_default_threads(int count) { omp_set_num_threads(count); }
#else
static const int has_openmp = 0;
static int default_threads(void) { return 1; }
static void set_default_threads(int count) {}
#endif

/* A forked child inherits the record of OpenMP's threads but not the threads, and would wait for them forever. So the
   parent lets them go first. GCC before 9 cannot, and there the child runs its parallel regions on one thread. */
#if defined(_OPENMP) && !defined(_WIN32)
#if _OPENMP >= 201811 || (__GNUC__ >= 9 && !defined(__clang__))
static void before_fork(void) { omp_pause_resource_all(omp_pause_soft); }
static void after_fork_in_child(void) {}
#else
static void before_fork(void) {}
static void after_fork_in_child(void) { omp_set_max_active_levels(0); }
#endif
#else
static void before_fork(void) {}
static void after_fork_in_child(void) {}
#endif

#if defined(_M_X64)
#include <intrin.h>
static int has_avx2(void) {
    const int fma_and_saved_state = 1 << 12 | 1 << 27;
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] & fma_and_saved_state) == fma_and_saved_state && (_xgetbv(0) & 6) == 6 && extended[1] & 1 << 5;
}
#elif defined(__x86_64__)
static int has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#else
static int has_avx2(void) { return 0; }
#endif
