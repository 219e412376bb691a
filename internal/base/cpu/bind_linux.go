//go:build !weft_portable

package cpu

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// CanBind says whether a process can be kept to some processors.
const CanBind = true

// Cores returns the processors that this process may run on, core by core and socket by socket.
// Where the system does not tell, each counts as a core.
func Cores() (cores [][]int) {
	topology := func(processor int, name string) string {
		text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", processor, name))
		return strings.TrimSpace(string(text))
	}
	places, sockets := map[string]int{}, map[int]int{}
	for processor := range Allowed().members() {
		siblings := cmp.Or(topology(processor, "thread_siblings_list"), strconv.Itoa(processor))
		if _, known := places[siblings]; !known {
			places[siblings], cores = len(cores), append(cores, nil)
			sockets[processor], _ = strconv.Atoi(topology(processor, "physical_package_id"))
		}
		cores[places[siblings]] = append(cores[places[siblings]], processor)
	}
	slices.SortStableFunc(cores, func(a, b []int) int { return sockets[a[0]] - sockets[b[0]] })
	return cores
}

// Within runs f on the given processors, or with none wherever it would. A process that f starts
// stays on them.
func Within(s Set, f func() error) error {
	if len(s) == 0 {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, chosen unix.CPUSet
	for processor := range s.members() {
		chosen.Set(processor)
	}
	err := unix.SchedGetaffinity(0, &allowed)
	if err == nil {
		err = unix.SchedSetaffinity(0, &chosen)
	}
	if err != nil {
		return fmt.Errorf("cannot bind it: %w", err)
	}
	defer func() { _ = unix.SchedSetaffinity(0, &allowed) }() // a superset of what has just been accepted
	return f()
}

func (s Set) members() iter.Seq[int] {
	return func(yield func(int) bool) {
		for processor := range 8 * len(s) {
			if s[processor/8]&(1<<(processor%8)) != 0 && !yield(processor) {
				return
			}
		}
	}
}
