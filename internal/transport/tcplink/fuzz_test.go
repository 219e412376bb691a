package tcplink

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testwire"
	"github.com/weft/weft/internal/transport"
)

// trickle is a socket that gives a stream in reads of a fixed size.
type trickle struct {
	socket
	stream []byte
	step   int
}

func (s *trickle) read(p []byte) (int, error) {
	n := copy(p, s.stream[:min(s.step, len(s.stream))])
	s.stream = s.stream[n:]
	return n, nil
}

// transcript is a host that writes down what it is given, in a way that does not
// depend on how a Data frame is cut.
type transcript struct {
	transport.Host
	text    []byte
	landing []byte
}

func (h *transcript) Deliver(_ int, header *transport.Header, body []byte) (bool, error) {
	if header.Kind != transport.Data {
		h.text = append(h.text, make([]byte, transport.HeaderBytes)...)
		header.Put(h.text[len(h.text)-transport.HeaderBytes:])
	}
	h.text = append(h.text, body...)
	return true, nil
}

func (h *transcript) Land(_ int, _ *transport.Header, n int) []byte {
	return h.landing[:min(n, len(h.landing))]
}

func (h *transcript) Wake()            {}
func (h *transcript) StateChanged(int) {}

// readWhole is the reader's job done the simple way.
func readWhole(stream []byte) (text []byte, malformed bool) {
	var h transcript
	for len(stream) >= headerAt {
		length := binary.LittleEndian.Uint32(stream) &^ wantsAck
		if length == ackLength {
			stream = stream[headerAt:]
			continue
		} else if len(stream) < bodyAt {
			break
		}
		var header transport.Header
		header.Get(stream[headerAt:])
		end, limit := lengthBytes+int64(length), int64(frameBytes)
		if header.Kind == transport.Data {
			limit = dataBytes
		}
		if end < bodyAt || end > bodyAt+limit {
			return h.text, true
		}
		if end > int64(len(stream)) && header.Kind != transport.Data {
			break
		}
		end = min(end, int64(len(stream)))
		_, _ = h.Deliver(0, &header, stream[bodyAt:end])
		stream = stream[end:]
	}
	return h.text, false
}

// head returns what precedes the body of a frame.
func head(kind transport.Kind, bodyBytes int) []byte {
	b := make([]byte, bodyAt)
	binary.LittleEndian.PutUint32(b, uint32(bodyAt-lengthBytes+bodyBytes))
	(&transport.Header{Kind: kind, ID: 7}).Put(b[headerAt:])
	return b
}

// The stream has filler between its two parts, so that a short input reaches long frames.
func FuzzFramesDoNotDependOnHowTheStreamIsCut(f *testing.F) {
	short := append(head(2, 2), "hi"...)
	f.Add(slices.Concat(short, head(transport.Data, 0), short), uint32(0), short[:9], uint16(0), false)
	f.Add(head(2, frameBytes), uint32(frameBytes), short, uint16(4095), false)
	f.Add(head(transport.Data, frameBytes), uint32(frameBytes), slices.Concat(short, short), uint16(9000), true)
	f.Add(head(2, frameBytes+1), uint32(0), []byte(nil), uint16(7), false)
	f.Add(head(transport.Data, 1<<30), uint32(100), []byte(nil), uint16(7), true)
	f.Add(short, uint32(0), head(2, -1), uint16(50), false)
	f.Add([]byte("\x04\x00\x00\x80\xff\xff\xff\xff\x04\x00\x00\x00\x01\x00\x00\x00"), uint32(0), short, uint16(2), false)
	filler := make([]byte, 1<<17)
	for i := range filler {
		filler[i] = byte(i % 251)
	}
	f.Fuzz(func(t *testing.T, first []byte, fill uint32, second []byte, step uint16, lands bool) {
		stream := slices.Concat(first, filler[:fill%uint32(len(filler))], second)
		host := new(transcript)
		if lands {
			host.landing = make([]byte, 5000)
		}
		s := &trickle{stream: stream, step: 1 + int(step)}
		l := &link{mesh: &Mesh{host: host}, connection: connection{socket: s, flowing: true}}
		for l.receive() {
		}
		want, malformed := readWhole(stream)
		if !bytes.Equal(host.text, want) || malformed != (l.malformed != nil) {
			t.Fatalf("got %d bytes and %v, want %d and malformed = %v", len(host.text), l.malformed, len(want), malformed)
		}
		if malformed && len(l.mesh.changed) != 1 || !malformed && len(s.stream) > 0 || len(l.ahead) > maxAheadBytes {
			t.Fatalf("it stops with %d bytes unread, a buffer of %d and %d links to review", len(s.stream), len(l.ahead), len(l.mesh.changed))
		}
	})
}

func FuzzControlSignalsEndInTheRightCause(f *testing.F) {
	say := func(v verb, n uint64) string { return string(binary.LittleEndian.AppendUint64([]byte{byte(v)}, n)) }
	f.Add(testwire.Frames(say(heartbeat, 0), say(knock, 1<<63), say(knock, 5), say(goodbye, 9)))
	f.Add(testwire.Frames(say(evict, 0), say(goodbye, 0)))
	f.Add(testwire.Frames(say(heartbeat, 1<<63), say(concede, 0)))
	f.Add(testwire.Frames(say(goodbye, 0), say(release, 0)))
	f.Add(testwire.Frames(say(claimData, 1)))
	f.Add(testwire.Frames(say(knock, 1)[:8]))
	f.Add([]byte("\xff\xff\xff\x7f"))
	script := testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, stream []byte) {
		l := &link{mesh: &Mesh{host: new(transcript)}, ctx: context.Background(), stopDial: func() {}}
		testwire.Frugal(t, len(stream), func() { l.readControl(&control{conn: script.Play(stream), stop: func() {}}) })
		if announced, leaves, endCause := judgeWhole(stream); !errors.Is(l.endCause, endCause) || l.announced != announced || l.saidGoodbye != leaves {
			t.Fatalf("got %v after %d bytes (goodbye: %v), want %v after %d (%v)", l.endCause, l.announced, l.saidGoodbye, endCause, announced, leaves)
		}
	})
}

// judgeWhole returns what a control connection with the given contents does to its link. One that
// only breaks does not end it.
func judgeWhole(stream []byte) (announced uint64, leaves bool, endCause error) {
	for ; len(stream) >= lengthBytes; stream = stream[lengthBytes+signalBytes:] {
		size, frame := binary.LittleEndian.Uint32(stream), stream[lengthBytes:]
		if size > signalBytes || int(size) > len(frame) {
			break
		}
		if size < signalBytes {
			return announced, leaves, errBadSignal
		}
		switch verb(frame[0]) {
		case heartbeat:
		case goodbye:
			leaves = true
			fallthrough
		case knock:
			announced = max(announced, binary.LittleEndian.Uint64(frame[1:]))
		case evict, release:
			return announced, leaves, transport.ErrEvicted
		case concede:
			return announced, leaves, transport.ErrConceded
		default:
			return announced, leaves, errBadSignal
		}
	}
	return announced, leaves, nil
}
