package shm

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzAGreetingIsReadWholeOrRefused(f *testing.F) {
	seed := func(token Token, text string) {
		var b bytes.Buffer
		if err := stream.greet(&b, token, text); err != nil {
			f.Fatal(err)
		}
		f.Add(b.Bytes())
		f.Add(b.Bytes()[:b.Len()-1])
	}
	seed(Token{1}, "/dev/shm\x00"+newName())
	seed(Token{1}, "no separator")
	seed(Token{}, "no room")
	f.Add(append([]byte(messages.magic), make([]byte, 19)...))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bytes.NewReader(input)
		dir, name, token, err := stream.readGreeting(r)
		if err != nil {
			return
		}
		read, text := input[:len(input)-r.Len()], dir+"\x00"+name
		if !bytes.HasSuffix(read, []byte(text)) {
			text = strings.TrimSuffix(text, "\x00")
		}
		var again bytes.Buffer
		if err := stream.greet(&again, token, text); err != nil || token == (Token{}) || !bytes.Equal(again.Bytes(), read) {
			t.Fatalf("%q is taken for %q, %q and %x", read, dir, name, token)
		}
	})
}
