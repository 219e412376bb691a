// Package testhost makes hosts for a test, and runs commands on them. It needs
// Linux and root.
//
// A host has its own network stack, host name, process ids, /dev/shm, /run and
// /etc/hosts, and shares the other files with the machine, as a cluster's nodes
// share a file system. Its one link, eth0, leads to a bridge in a further namespace,
// and nothing leads outside.
//
// The namespaces have no names, so two tests cannot collide. Each host lives only
// as long as a pipe from the test is open, so even a test that is killed leaves
// behind no host, and no process that ran on one.
package testhost
