//go:build !amd64 || purego || race

package board

func raise(c *cell, t Ticket, _ *cell) { c.ticket.Store(uint64(t)) }

func fetchForWriting([]byte) {}
