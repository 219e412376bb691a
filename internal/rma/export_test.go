package rma

// SetNextID is as if the IDs for a peer had come round to the given one.
func (t *Table) SetNextID(rank int, id uint32) { t.awaited[rank].next = id }
