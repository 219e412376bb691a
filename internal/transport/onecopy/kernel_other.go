//go:build !linux || weft_portable

package onecopy

const kernelCopies = false

type process [32]byte

func thisProcess() process { return process{} }

func (*process) read([]byte, uint64) bool { return false }

func collapse(pageRun) bool { return false }
