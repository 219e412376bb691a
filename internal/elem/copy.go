package elem

// On amd64, Go's copy goes past the caches from 1 MiB on. That suits only what is too long for
// them: a message that fits takes half as long again, and its reader then waits for main memory.
const (
	cachedCopyBytes = 8 << 20
	copyStepBytes   = 512 << 10
)

// Copy is copy for memory that may be long, and will soon be read.
func Copy(dst, src []byte) {
	n := min(len(dst), len(src))
	if n <= copyStepBytes || n > cachedCopyBytes || Overlap(dst[:n], src[:n]) {
		copy(dst, src)
		return
	}
	for at := 0; at < n; at += copyStepBytes {
		copy(dst[at:min(at+copyStepBytes, n)], src[at:])
	}
}
