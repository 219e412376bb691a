//go:build !linux || weft_portable

package pages

const onLinux = false

func adviseHugePages([]byte) {}
