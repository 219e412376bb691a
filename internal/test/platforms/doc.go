// Package platforms holds the tests that build weft for other systems and run it here:
// Windows under wine, other processors under qemu, jobs that mix them, a root folder
// with nothing in it, and the command as a user installs it.
//
// They need Linux on amd64. By default they run one job for each of a few targets;
// WEFT_TEST_LONG=1 adds the other targets, their test suites and the installations.
package platforms
