// Package resources holds only tests and benchmarks: that a job which runs short of
// shared memory, descriptors or ports works or says why not, that it leaves no
// file, and that its cost stays level as it grows. The tests need Linux.
package resources
