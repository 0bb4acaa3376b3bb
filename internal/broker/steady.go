package broker

import (
	"bytes"
	"io"
	"time"
)

// mostReadings bounds those of one range.
const mostReadings = 12

// readSteady returns the ranges end to end, each as two readings in a row have given it. It
// reads them all before any again, which gives a write that is under way time to end.
func readSteady(file io.ReaderAt, offsets []int64, size int) ([]byte, error) {
	all, reading := make([]byte, len(offsets)*size), make([]byte, size)
	settled, unsettled := make([]bool, len(offsets)), len(offsets)
	for round := 0; unsettled > 0; round++ {
		if round == mostReadings {
			return nil, refuse(statusLater, "a range was different at each of %d readings, since it is being written without a pause", mostReadings)
		}
		if round > 1 {
			time.Sleep(time.Duration(round) * time.Millisecond)
		}
		for i, offset := range offsets {
			if settled[i] {
				continue
			}
			if n, err := file.ReadAt(reading, offset); n < size {
				return nil, cause(err)
			}
			last := all[i*size:][:size]
			if settled[i] = round > 0 && bytes.Equal(last, reading); settled[i] {
				unsettled--
			}
			copy(last, reading)
		}
	}
	return all, nil
}
