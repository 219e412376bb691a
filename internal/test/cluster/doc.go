// Package cluster holds only tests: of jobs on several hosts, under the real
// launchers and on awkward networks. They need Linux and root, and the programs
// that .ci/run installs.
package cluster
