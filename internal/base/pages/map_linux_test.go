package pages

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// flagsOf returns the kernel's flags for the mapping that holds mem.
func flagsOf(t *testing.T, mem []byte) []string {
	t.Helper()
	text, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	at, found := reflect.ValueOf(mem).Pointer(), false
	for line := range strings.Lines(string(text)) {
		var from, to uintptr
		if n, _ := fmt.Sscanf(line, "%x-%x", &from, &to); n == 2 {
			found = from <= at && at < to
		} else if flags, ok := strings.CutPrefix(line, "VmFlags:"); ok && found {
			return strings.Fields(flags)
		}
	}
	t.Fatalf("nothing is mapped at %#x", at)
	return nil
}

func allocate(t testing.TB, size int) []byte {
	t.Helper()
	mem, err := Allocate(size)
	if err != nil {
		t.Fatal(err)
	}
	return mem
}

func TestALargeBufferCanHaveHugePages(t *testing.T) {
	mem := allocate(t, 8<<20)
	defer Free(mem)
	flags := flagsOf(t, mem)
	if slices.Contains(flags, "sh") {
		t.Errorf("the mapping is shared: %v", flags)
	}
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err == nil && onLinux && !slices.Contains(flags, "hg") {
		t.Errorf("the mapping does not ask for huge pages: %v", flags)
	}
}

// ClaimMapping keeps nothing in reserve for mappings that Free makes.
func TestFreeingBuffersAddsNoMappings(t *testing.T) {
	for _, size := range []int{1, 256 << 10, 8 << 20} {
		var buffers [400][]byte
		for i := range buffers {
			buffers[i] = allocate(t, size)
		}
		before, _ := countMappings()
		for i := 0; i < len(buffers); i += 2 {
			Free(buffers[i])
		}
		if after, _ := countMappings(); after >= before {
			t.Errorf("freeing every other buffer of %d bytes turns %d mappings into %d", size, before, after)
		}
		for i := 1; i < len(buffers); i += 2 {
			Free(buffers[i])
		}
	}
}

func BenchmarkFirstTouch(b *testing.B) {
	for _, size := range []int{256 << 10, 64 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			for b.Loop() {
				mem := allocate(b, size)
				for at := 0; at < size; at += 4096 {
					mem[at] = 1
				}
				Free(mem)
			}
		})
	}
}
