package pages

import (
	"bytes"
	"reflect"
	"testing"
)

func TestBuffersAreZeroedAndAlignedWithOrWithoutMappings(t *testing.T) {
	defer func(was bool) { mapped = was }(mapped)
	for _, mapped = range []bool{mapped, false} {
		for _, size := range []int{1, 3, 9, 17, 4097, 1 << 20} {
			mem, err := Allocate(size)
			if err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(mem, make([]byte, size)) {
				t.Errorf("mapped %t: the buffer is not %d zeros", mapped, size)
			}
			if at := reflect.ValueOf(mem).Pointer(); at%8 != 0 {
				t.Errorf("mapped %t: %d bytes start at %#x", mapped, size, at)
			}
			mem[size-1] = 1
			Free(mem)
		}
	}
}
