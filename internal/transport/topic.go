package transport

// A Topic stands for the frames that a sleeping caller waits for. It is a hash, so
// other frames may share it.
type Topic uint16

// AnyTopic stands for every frame. No hash equals it.
const AnyTopic Topic = 0

// Topics is the number of topics, and FilterWords that of the words in a Filter.
const (
	Topics      = 512
	FilterWords = Topics / 32
)

// ScopeTopic stands for the frames with the given Scope.
func ScopeTopic(scope uint64) Topic { return TagTopic(scope, 1<<32-1) }

// TagTopic stands for the frames with the given Scope that also have the tag as the
// upper half of their Place.
func TagTopic(scope uint64, tag uint32) Topic {
	const odd = 0x9e3779b97f4a7c15
	hash := (scope*odd + uint64(tag) + 1) * odd
	return 1 + Topic(hash>>32*(Topics-1)>>32)
}

// Topics returns the two topics that h's frame belongs to.
func (h ShortHeader) Topics() (scope, tag Topic) {
	return ScopeTopic(h.Scope), TagTopic(h.Scope, uint32(h.Place>>32))
}

// A Filter is a set of topics, a bit for each.
type Filter [FilterWords]uint32

// Bit returns t's place in a Filter.
func (t Topic) Bit() (word int, mask uint32) { return int(t / 32 % FilterWords), 1 << (t % 32) }
