package ltl

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
)

// OQID is an origin queue id, the position of a command in the log. Its fields
// are big-endian: the database's generation (2 bytes), the timestamp of the log
// page (6), the record's page and row (6), the page and row at which the oldest
// open transaction began (6), the time of that (8), and 4 bytes for the agent.
type OQID [32]byte

// PlaceSize is the number of leading bytes that order records.
const PlaceSize = 14

// Generation returns the number that an operator raises after a restore.
func (q OQID) Generation() int { return int(binary.BigEndian.Uint16(q[:])) }

// ComparePlace orders two positions by their first [PlaceSize] bytes.
func (q OQID) ComparePlace(other OQID) int {
	return bytes.Compare(q[:PlaceSize], other[:PlaceSize])
}

// String returns 0x and 64 hex digits.
func (q OQID) String() string { return "0x" + hex.EncodeToString(q[:]) }
