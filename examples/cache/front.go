package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/weft/weft/proc/elastic"
	"github.com/weft/weft/proc/rpc"
)

const maxValueBytes = 1 << 20

// A front passes HTTP requests on to the ranks that own their keys. It outlasts the generations.
type front struct{ current atomic.Pointer[route] }

// A route is the way to the ranks of one generation.
type route struct {
	endpoint *rpc.Endpoint // nil before the first
	ranks    int
	replaced chan struct{}
}

func newFront() *front {
	f := new(front)
	f.current.Store(&route{replaced: make(chan struct{})})
	return f
}

// serve is this rank's work in one generation.
func (f *front) serve(ctx context.Context, g *elastic.Generation) error {
	s, err := restore(ctx, g)
	if err != nil {
		return err
	}
	endpoint, err := rpc.Open(ctx, g.World, map[string]rpc.Handler{"get": s.get, "put": s.put})
	if err != nil {
		return err
	}
	close(f.current.Swap(&route{endpoint, g.World.Size(), make(chan struct{})}).replaced)
	if g.World.Rank() == 0 {
		fmt.Printf("generation %d has ranks %v\n", g.Number, g.Members)
	}
	err = s.commitWrites(ctx, g)
	if ctx.Err() != nil {
		return nil // for a service, that is no failure
	}
	return err
}

// call tries in each generation until one answers, so a write may be made twice.
func (f *front) call(ctx context.Context, method, key string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		r := f.current.Load()
		if r.endpoint != nil {
			if reply, err := r.endpoint.Call(ctx, shardOf(key)%r.ranks, method, request); err == nil {
				return reply, nil
			}
		}
		select {
		case <-r.replaced:
		case <-ctx.Done():
			return nil, fmt.Errorf("the cache has not answered in %v", patience)
		}
	}
}

func (f *front) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", f.health)
	mux.HandleFunc("GET /{key...}", f.get)
	mux.HandleFunc("PUT /{key...}", f.put)
	return mux
}

// health succeeds once the rank has been in a generation.
func (f *front) health(w http.ResponseWriter, _ *http.Request) {
	if r := f.current.Load(); r.endpoint == nil {
		http.Error(w, "this rank has yet to join", http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, r.ranks, "ranks")
	}
}

func (f *front) get(w http.ResponseWriter, r *http.Request) {
	key := r.PathValue("key")
	switch reply, err := f.call(r.Context(), "get", key, []byte(key)); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case len(reply) == 0:
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(reply[1:]) // a client that has gone needs no telling
	}
}

func (f *front) put(w http.ResponseWriter, r *http.Request) {
	key := r.PathValue("key")
	value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxValueBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if _, err := f.call(r.Context(), "put", key, appendEntry(nil, key, value)); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}
