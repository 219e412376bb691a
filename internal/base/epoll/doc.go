// Package epoll keeps descriptors out of Go's network poller.
//
// A descriptor in that poller wakes a thread whenever it becomes ready, even
// while another thread is polling it, and that costs more than a message. A Set
// is polled directly, or enters the poller as a whole. It exists only on Linux.
package epoll
