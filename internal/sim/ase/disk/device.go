package disk

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// VirtualPage is the unit of places on a device, whatever the page size.
	VirtualPage = 2048
	// allocationUnit is how many pages follow from each allocation page, which is never handed out.
	allocationUnit = 256
	extent         = 8
	// firstUserPage leaves the pages before it to the system tables.
	firstUserPage = 801
	rawPath       = "/dev/raw/raw1"
)

// The values of sysusages.segmap.
const (
	dataSegments = 3
	logSegment   = 4
)

// Device is a row of sysdevices.
type Device struct {
	Number     int
	Name, Path string
	Raw        bool
	Size       int64 // in virtual pages
}

// Fragment is a row of sysusages: a run of logical pages that lie together on a device.
type Fragment struct {
	Segments     int
	Start, Pages uint32
	Device       *Device
	Virtual      int64 // where it starts on the device

	next uint32 // its first page that was never handed out
}

// space hands out pages. It grows by fragments, as a database with automatic expansion does.
type space struct {
	devices   []*Device // for data, more data, and the log unless it shares the first
	fragments []*Fragment
	freed     []*page
	handedOut int
}

// Devices lists the devices.
func (db *Database) Devices() []*Device { return db.devices }

// Fragments lists the fragments, by their first page.
func (db *Database) Fragments() []*Fragment { return db.fragments }

func (db *Database) createDevices() error {
	for i, suffix := range []string{"_data1", "_data2", "_log"} {
		if i == 2 && db.opts.MixedLog {
			break
		}
		d := &Device{Number: db.opts.FirstDevice + i, Name: db.opts.Name + suffix, Raw: i == 1 && db.opts.RawDevice}
		d.Path = filepath.Join(db.opts.Folder, d.Name+".dat")
		if db.devices = append(db.devices, d); d.Raw {
			d.Path = rawPath
		} else if err := os.WriteFile(d.Path, nil, 0o600); err != nil {
			return err
		}
	}
	db.extend(db.devices[0], dataSegments, 4*allocationUnit).next = firstUserPage
	db.extendLog(cmp.Or(db.opts.LogPages, allocationUnit-1))
	db.extend(db.devices[1], dataSegments, allocationUnit)
	return nil
}

// extend adds a fragment. A gap comes before it on the device, as if another database had been there.
func (db *Database) extend(d *Device, segments, pages int) *Fragment {
	f := &Fragment{Segments: segments, Pages: uint32((pages + allocationUnit - 1) / allocationUnit * allocationUnit), Device: d}
	if db.opts.MixedLog {
		f.Segments = dataSegments | logSegment
	}
	if n := len(db.fragments); n > 0 {
		f.Start, f.Virtual = db.fragments[n-1].Start+db.fragments[n-1].Pages, d.Size+allocationUnit
	}
	f.next, d.Size = f.Start, f.Virtual+int64(f.Pages)*int64(db.opts.PageSize/VirtualPage)
	db.fragments = append(db.fragments, f)
	if !d.Raw {
		_ = os.Truncate(d.Path, d.Size*VirtualPage) // a file that cannot grow fails when a page is written
	}
	return f
}

func (f *Fragment) isFull() bool { return f.next == f.Start+f.Pages }

func (f *Fragment) take() uint32 {
	if f.next%allocationUnit == 0 {
		f.next++
	}
	f.next++
	return f.next - 1
}

// extendLog adds at least so many pages to the log, starting near their end so that the numbers soon wrap.
func (db *Database) extendLog(pages int) {
	f := db.extend(db.devices[2%len(db.devices)], logSegment, pages+pages/(allocationUnit-1)-1)
	var numbers []uint32
	for !f.isFull() {
		numbers = append(numbers, f.take())
	}
	db.spare = slices.Concat(db.spare, numbers[len(numbers)-extent:], numbers[:len(numbers)-extent])
	db.logSize += len(numbers)
}

// allocate returns an empty page. Pages that were freed come first; then each extent is from another fragment.
func (db *Database) allocate(t *Table, index int) *page {
	var p *page
	if n := len(db.freed); n > 0 {
		p, db.freed = db.freed[n-1], db.freed[:n-1]
	} else {
		open := slices.DeleteFunc(slices.Clone(db.fragments), (*Fragment).isFull)
		if len(open) == 0 {
			open = append(open, db.extend(db.devices[len(db.fragments)%2], dataSegments, db.handedOut))
		}
		p = &page{number: open[db.handedOut/extent%len(open)].take()}
		db.handedOut++
	}
	*p = page{number: p.number, stamp: p.stamp, dirty: p.dirty, partition: t.partition, index: index, dataOnly: t.DataOnly && index == 0}
	return p
}

// flush writes the first n dirty pages.
func (db *Database) flush(n int) (err error) {
	files := map[*Device]*os.File{}
	defer func() {
		for _, file := range files {
			err = errors.Join(err, file.Close())
		}
	}()
	image := make([]byte, db.opts.PageSize)
	for ; n > 0; n-- {
		p := db.dirty[0]
		i, _ := slices.BinarySearchFunc(db.fragments, p.number, func(f *Fragment, number uint32) int { return cmp.Compare(f.Start+f.Pages-1, number) })
		if f := db.fragments[i]; !f.Device.Raw {
			if files[f.Device] == nil {
				file, err := os.OpenFile(f.Device.Path, os.O_WRONLY, 0)
				if err != nil {
					return err
				}
				files[f.Device] = file
			}
			db.draw(image, p)
			if err := db.write(files[f.Device], image, f.Virtual*VirtualPage+int64(p.number-f.Start)*int64(len(image))); err != nil {
				return fmt.Errorf("write page %d: %w", p.number, err)
			}
		}
		p.dirty, db.dirty = false, db.dirty[1:]
	}
	return nil
}

func (db *Database) write(file *os.File, image []byte, offset int64) error {
	if db.opts.Encrypted {
		noise := rand.NewPCG(uint64(offset), 0)
		for i := range image {
			image[i] ^= byte(noise.Uint64())
		}
	}
	if db.images++; db.opts.TornWrites && db.images%16 == 0 {
		half := len(image) / 2
		if _, err := file.WriteAt(image[:half], offset); err != nil {
			return err
		}
		time.Sleep(200 * time.Microsecond)
		image, offset = image[half:], offset+int64(half)
	}
	_, err := file.WriteAt(image, offset)
	return err
}
