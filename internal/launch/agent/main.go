// Agent is what "weft run --ship" copies to each host. It is apart from the weft
// command so that it is small, and needs no module that a program which imports
// weft does not already have.
package main

import (
	"fmt"
	"os"

	"github.com/weft/weft/internal/launch"
)

// main is reached only by mistake, because package launch takes over a process
// that the launcher started.
func main() {
	fmt.Fprintln(os.Stderr, "This is the agent of 'weft run --ship', which starts it by itself.")
	os.Exit(launch.StatusUsage)
}
