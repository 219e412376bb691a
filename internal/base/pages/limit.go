package pages

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"sync"
	"time"
)

// Linux limits the mappings of a process, and Go ends one whose heap cannot get another.
// So weft leaves the last of them to the runtime and the program.
//
// Only reading /proc/self/maps tells how many there are, which takes tens of milliseconds
// near the limit. Each count therefore allows a run of mappings, short enough to leave
// most of the reserve even if the program has meanwhile taken all the others.
const (
	reserveShare = 16 // of the limit
	runShare     = 64

	// refusalTime is how long a count that has led to a refusal stands.
	refusalTime = 200 * time.Millisecond
)

var mappings struct {
	sync.Mutex
	allowed   int // before the next count; negative if the reserve is being used
	limit     int
	refused   time.Time
	pretended int
}

// ClaimMapping comes before a mapping is made, and fails if the process has too many.
// A claim that is never returned only brings the next count forward.
func ClaimMapping() error {
	m := &mappings
	m.Lock()
	defer m.Unlock()
	if m.allowed <= 0 && time.Since(m.refused) > refusalTime {
		recount()
	}
	if m.allowed <= 0 {
		return fmt.Errorf("this process is near its limit of %d memory mappings; free some windows or regions, or raise it with sysctl vm.max_map_count", m.limit)
	}
	m.allowed--
	return nil
}

// ReturnMapping undoes a claim, whose mapping has ended or was not made.
func ReturnMapping() {
	m := &mappings
	m.Lock()
	defer m.Unlock()
	if m.allowed < longestRun() {
		m.allowed++
	}
}

// forgetRefusal has the next claim count again, if it would be refused.
func forgetRefusal() {
	mappings.Lock()
	defer mappings.Unlock()
	mappings.refused = time.Time{}
}

// PretendMappingLimit lets a test stand in for the system's limit. Zero undoes that.
func PretendMappingLimit(limit int) {
	m := &mappings
	m.Lock()
	defer m.Unlock()
	m.pretended, m.allowed, m.refused = limit, 0, time.Time{}
}

func longestRun() int { return max(mappings.limit/runShare, 1) }

func recount() {
	m := &mappings
	if !onLinux && m.pretended == 0 {
		m.allowed = math.MaxInt
		return
	}
	// Where /proc cannot be read, for want of a descriptor perhaps, the next run asks again.
	const usualLimit = 65530
	limit, limitErr := readLimit()
	count, countErr := countMappings()
	m.limit = cmp.Or(m.pretended, limit, usualLimit)
	m.allowed = longestRun()
	if limitErr == nil && countErr == nil {
		m.allowed = min(m.allowed, m.limit-m.limit/reserveShare-count)
	}
	if m.allowed <= 0 {
		m.refused = time.Now()
	}
}

func readLimit() (int, error) {
	text, err := os.ReadFile("/proc/sys/vm/max_map_count")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(text)))
}

func countMappings() (count int, err error) {
	f, err := os.Open("/proc/self/maps")
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for buf := make([]byte, 4096); err == nil; { // a read gives a page at most
		var n int
		n, err = f.Read(buf)
		count += bytes.Count(buf[:n], []byte{'\n'})
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return count, err
}
