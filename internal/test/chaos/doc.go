// Package chaos holds only tests: jobs of real processes whose ranks are killed,
// stopped and cut off at random moments.
//
// Each job draws its choices from a seed, which ends the name of its subtest.
// WEFT_TEST_SEED=N runs that seed alone, and WEFT_TEST_SEEDS=M-N those from M to N.
// A seed fixes the job, the faults and each goroutine's operations, but not how the
// system schedules them, so a replay may need -count. WEFT_TEST_LONG=1 runs many
// more seeds.
package chaos
