package pt2pt

import (
	"reflect"
	"testing"
)

func TestOpLeavesRoomForItsRequestAndItsBucketIn256Bytes(t *testing.T) {
	if size := reflect.TypeFor[op]().Size(); size > 224 {
		t.Fatalf("an op has %d bytes", size)
	}
}
