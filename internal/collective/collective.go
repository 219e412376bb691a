// Package collective holds the collective algorithms, one a file, over bytes.
//
// Each takes the steps of a pt2pt.Call. A step does nothing once the call has failed, or
// while a nonblocking one must wait, or when that is run again and the step is done. So an
// algorithm reads as if it blocked and nothing could fail. It only has to change memory
// in steps alone, and to ask Halted before it decides by what they deliver.
//
// The ranks of one host use the communicator's board if it has one, and otherwise messages.
// Both group the terms of a reduction alike, so the result does not tell which.
//
// Where a collective has two algorithms, both open with the same exchanges. Ranks
// whose lengths disagree, and that therefore choose differently, meet and find out at once.
//
// In the costs, p is the number of ranks and n the bytes in the largest buffer.
package collective
