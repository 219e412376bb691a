package main

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"sync"
	"time"

	"github.com/weft/weft/proc/elastic"
)

// A write sends its whole shard to another rank, so there are many.
const shards = 1024

// commitInterval is how long writes are gathered for one commit.
const commitInterval = 2 * time.Millisecond

func shardOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % shards) }

type table = map[string][]byte

// A store is one rank's shards in one generation. A write shows, and is acknowledged, only once it is committed.
type store struct {
	mu     sync.Mutex
	step   int64
	tables map[int]table
	next   *batch
}

// A batch is the writes of one commit.
type batch struct {
	tables    map[int]table // the shards that they change, whole
	writes    table
	committed chan struct{}
}

func newBatch() *batch { return &batch{map[int]table{}, table{}, make(chan struct{})} }

func restore(ctx context.Context, g *elastic.Generation) (*store, error) {
	state, err := g.Restore(ctx, func(shard int) bool { return shard%g.World.Size() == g.World.Rank() })
	s := &store{step: state.Step, tables: map[int]table{}, next: newBatch()}
	for shard, entries := range state.Shards {
		s.tables[shard] = table{}
		decodeInto(s.tables[shard], entries)
	}
	return s, err
}

// get replies with nothing, or with a byte and then the value.
func (s *store) get(_ context.Context, _ int, key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.tables[shardOf(string(key))][string(key)]
	if !found {
		return nil, nil
	}
	return append([]byte{1}, value...), nil
}

func (s *store) put(ctx context.Context, _ int, entry []byte) ([]byte, error) {
	s.mu.Lock()
	b := s.next
	decodeInto(b.writes, entry)
	s.mu.Unlock()
	select {
	case <-b.committed:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// commitWrites returns only when a commit fails, as it does once the generation has ended.
func (s *store) commitWrites(ctx context.Context, g *elastic.Generation) error {
	for {
		time.Sleep(commitInterval)
		s.mu.Lock()
		b := s.next
		s.next = newBatch()
		s.mu.Unlock()

		s.step++
		if err := g.Amend(ctx, elastic.State{Step: s.step, Shards: b.apply(s.tables)}); err != nil {
			return err
		}
		s.mu.Lock()
		maps.Copy(s.tables, b.tables)
		s.mu.Unlock()
		close(b.committed)
	}
}

// apply fills b.tables, and returns their encodings.
func (b *batch) apply(before map[int]table) map[int][]byte {
	for key, value := range b.writes {
		shard := shardOf(key)
		if b.tables[shard] == nil {
			b.tables[shard] = table{}
			maps.Copy(b.tables[shard], before[shard])
		}
		b.tables[shard][key] = value
	}
	encoded := map[int][]byte{}
	for shard, t := range b.tables {
		for key, value := range t {
			encoded[shard] = appendEntry(encoded[shard], key, value)
		}
	}
	return encoded
}

// appendEntry encodes the two lengths, and then the key and the value.
func appendEntry(b []byte, key string, value []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(len(key)))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(value)))
	return append(append(b, key...), value...)
}

func decodeInto(t table, entries []byte) {
	for len(entries) > 0 {
		keyEnd := 8 + binary.LittleEndian.Uint32(entries)
		end := keyEnd + binary.LittleEndian.Uint32(entries[4:])
		t[string(entries[8:keyEnd])], entries = entries[keyEnd:end], entries[end:]
	}
}
