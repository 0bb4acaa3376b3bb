package broker

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

const sector, page = 512, 2048

// tearing has its file's second page overwritten, a sector before each reading of it.
type tearing struct {
	writer           io.WriterAt
	reader           io.ReaderAt
	written, sectors int
}

func (w *tearing) ReadAt(into []byte, offset int64) (int, error) {
	if offset == page && w.written < w.sectors {
		version := byte('b' + w.written*sector/page)
		if _, err := w.writer.WriteAt(bytes.Repeat([]byte{version}, sector), int64(page+w.written*sector%page)); err != nil {
			return 0, err
		}
		w.written++
	}
	return w.reader.ReadAt(into, offset)
}

func TestReadSteady_OutlastsATornPage(t *testing.T) {
	read := func(sectors int) ([]byte, error) {
		path := filepath.Join(t.TempDir(), "data.dat")
		if err := os.WriteFile(path, bytes.Repeat([]byte("a"), 2*page), 0o600); err != nil {
			t.Fatal(err)
		}
		// Direct reading changes the flags of the file that it is given.
		writer, err := os.OpenFile(path, os.O_WRONLY, 0)
		reader, notOpened := os.Open(path)
		if err := errors.Join(err, notOpened); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = writer.Close(), reader.Close() }()
		return readSteady(&tearing{writer: writer, reader: uncached(reader), sectors: sectors}, []int64{page, 0}, page)
	}
	got, err := read(2 * page / sector)
	if want := append(bytes.Repeat([]byte("c"), page), bytes.Repeat([]byte("a"), page)...); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = read(1000)
	if r, ok := errors.AsType[*refusal](err); !ok || r.status != statusLater {
		t.Errorf("a page that never settles gave %v", err)
	}
}
