package shm

import "context"

// MessageListener accepts connections that carry messages.
type MessageListener struct{ l *listener }

// ListenMessages is [Listen] for a [MessageConn], whose callers use [DialMessages].
func ListenMessages(path string) (*MessageListener, error) {
	return new(ListenConfig).ListenMessages(path)
}

// ListenMessages is [ListenMessages] with settings.
func (lc *ListenConfig) ListenMessages(path string) (*MessageListener, error) {
	l, err := lc.listen(messages, path)
	if err != nil {
		return nil, addr(path).wrap("listen", err)
	}
	return &MessageListener{l}, nil
}

// Accept waits for the next caller.
func (l *MessageListener) Accept(ctx context.Context) (*MessageConn, error) {
	if l.isZero() {
		return nil, errZero
	}
	e, err := l.l.accept(ctx)
	if err != nil {
		return nil, err
	}
	return newMessageConn(e)
}

// Close removes the meeting point, and makes Accept fail with [net.ErrClosed]. Connections
// that have been accepted go on.
func (l *MessageListener) Close() error {
	if l.isZero() {
		return errZero
	}
	return l.l.Close()
}

func (l *MessageListener) isZero() bool { return l == nil || l.l == nil }
