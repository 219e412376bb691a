// Package osc provides one-sided communication: each rank exposes a window of
// its memory, which the others read and write without its taking part.
package osc
