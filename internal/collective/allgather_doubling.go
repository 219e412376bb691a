package collective

// Allgather by doubling in place, for bandwidth. The rounds are those of Bruck's
// algorithm, but every block goes straight to its place. A run of blocks that
// passes the end of the buffer takes two messages.
//
// One member may be named as having everything already. It is sent nothing, and
// its buffer is only read.
//
// Cost: at most 2⌈log p⌉ messages, n bytes in all, and no copy.
func (t *team) allgatherDoubling(all []byte, d *division, whole int) {
	run := func(first, n int) (head, tail []byte, wraps bool) {
		over := max(first+n-t.size, 0)
		return d.of(all, first, n-over), d.of(all, 0, over), over > 0
	}
	for step := 1; step < t.size; step *= 2 {
		n := min(step, t.size-step)
		src := t.wrap(t.me + step)
		if t.me != whole {
			head, tail, wraps := run(src, n)
			t.startRecv(src, head)
			if wraps {
				t.startRecv(src, tail)
			}
		}
		if dst := t.wrap(t.me - step); dst != whole {
			head, tail, wraps := run(t.me, n)
			t.startSend(dst, head)
			if wraps {
				t.startSend(dst, tail)
			}
		}
		t.call.Wait()
	}
}
