package launch

import (
	"os"
	"syscall"
)

// otherSignals is empty, because every signal that Windows has ends the job.
func otherSignals() []os.Signal { return nil }

func relay(sig syscall.Signal, send func(syscall.Signal)) { send(sig) }

var signalNames = map[syscall.Signal]string{
	syscall.SIGHUP: "SIGHUP", syscall.SIGINT: "SIGINT", syscall.SIGQUIT: "SIGQUIT",
	syscall.SIGKILL: "SIGKILL", syscall.SIGTERM: "SIGTERM",
}

// signalName spells a signal for another host, whose numbers may differ.
func signalName(sig syscall.Signal) string { return signalNames[sig] }

// signalNamed undoes signalName, and returns 0 for a name unknown here.
func signalNamed(name string) syscall.Signal {
	for sig, known := range signalNames {
		if known == name {
			return sig
		}
	}
	return 0
}
