package launch

import (
	"os"
	"syscall"
)

// otherSignals is empty, because every signal that Windows has ends the job.
func otherSignals() []os.Signal { return nil }

func relay(sig syscall.Signal, send func(syscall.Signal)) { send(sig) }
