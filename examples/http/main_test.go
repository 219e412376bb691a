package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft/weft/shm"
)

func TestThePageComesThroughSharedMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "greeter")
	listener, err := shm.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, listener) }()

	var page strings.Builder
	if err := get(ctx, path, &page); err != nil || !strings.HasPrefix(page.String(), "hello, neighbour") {
		t.Errorf("got %q, %v", page.String(), err)
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
