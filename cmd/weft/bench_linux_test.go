package main

import "testing"

func TestBenchShowsProgressOnATerminalAndClearsIt(t *testing.T) {
	term, device := openTerminal(t)
	cmd := weftCommand(t, "bench", "barrier", "--transport", "shm", "--time", "1ms", "--limits=false")
	cmd.Stderr = device
	ok(t, cmd.Run())
	term.expect("job 1/1, round 1/1, weft: barrier over shm\r ")
	term.expect(" \r")
}
