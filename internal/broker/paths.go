package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/syphon-cdc/syphon/internal/config"
)

// folder is one of --allow-paths. It is held open, so nothing that is renamed or linked later leads out of it.
type folder struct {
	// given is its name in the flag, and real that with its links followed.
	given, real string
	root        *os.Root
}

// paths are the files that may be served.
type paths struct {
	folders []folder
	// state is never served, nor is key under any other name.
	state string
	key   fs.FileInfo
}

var errOutside = refuse(statusNotServed, "it is outside --allow-paths")

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func openPaths(allowed []string, stateDir string) (_ *paths, err error) {
	if len(allowed) == 0 {
		return nil, config.Errorf(0, "a broker needs --allow-paths, with the folders of the database's device files; sp_helpdevice lists those")
	}
	p := &paths{}
	if p.state, err = realPath(stateDir); err != nil {
		return nil, err
	}
	if p.key, err = os.Stat(keyFile(stateDir)); err != nil {
		return nil, err
	}
	for _, name := range allowed {
		f, err := p.openFolder(name)
		if err != nil {
			p.close()
			return nil, config.Errorf(0, "--allow-paths %q: %v; name a folder of device files that this user can read", name, err)
		}
		p.folders = append(p.folders, f)
	}
	return p, nil
}

func (p *paths) openFolder(name string) (f folder, err error) {
	if info, err := os.Stat(name); err != nil {
		return f, cause(err)
	} else if !info.IsDir() {
		return f, errors.New("it is not a folder")
	}
	if f.given, err = filepath.Abs(name); err != nil {
		return f, err
	}
	if f.real, err = filepath.EvalSymlinks(f.given); err != nil {
		return f, cause(err)
	}
	if filepath.Dir(f.real) == f.real {
		return f, errors.New("that is every file of the host")
	}
	if _, private := below(p.state, f.real); private {
		return f, errors.New("it lies in --state, which is never served")
	}
	f.root, err = os.OpenRoot(f.real)
	return f, cause(err)
}

func (p *paths) close() {
	for _, f := range p.folders {
		_ = f.root.Close() // it was only read
	}
}

// cause leaves out the path, which may be where a link has led.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

func below(folder, path string) (string, bool) {
	name, err := filepath.Rel(folder, path)
	return name, err == nil && filepath.IsLocal(name)
}

// locate goes by the path's text alone.
func (p *paths) locate(path string) (*os.Root, string, error) {
	for _, f := range p.folders {
		for _, prefix := range []string{f.real, f.given} {
			name, inside := below(prefix, path)
			if _, private := below(p.state, filepath.Join(f.real, name)); inside && !private {
				return f.root, name, nil
			}
		}
	}
	return nil, "", errOutside
}

// follow follows the links in as much of an absolute path as exists.
func follow(path string) string {
	if followed, err := filepath.EvalSymlinks(path); err == nil {
		return followed
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(follow(parent), filepath.Base(path))
	}
	return path
}

// find touches no file for a path whose text is outside. A link may lead to any allowed folder;
// following it here is only a convenience, since the root is what confines the opening.
func (p *paths) find(path string) (root *os.Root, name string, info fs.FileInfo, err error) {
	if root, name, err = p.locate(path); err != nil {
		return nil, "", nil, err
	}
	if root, name, err = p.locate(follow(filepath.Join(root.Name(), name))); err != nil {
		return nil, "", nil, err
	}
	info, err = root.Stat(name)
	return root, name, info, p.judge(info, err)
}

// judge words the outcome of a stat or an open under a root.
func (p *paths) judge(info fs.FileInfo, err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil && !os.SameFile(info, p.key):
		return nil
	case !fromSystem, errno == syscall.EINVAL: // the key, a link that leads out, or no name at all
		return errOutside
	case errors.Is(err, fs.ErrNotExist), errno == syscall.ENOTDIR, errno == syscall.ELOOP, errno == syscall.ENAMETOOLONG:
		return refuse(statusRefused, "its host has no such file; run the broker on the host that has ASE's devices")
	case errors.Is(err, fs.ErrPermission):
		return refuse(statusRefused, "permission is denied; let the broker's user read the file, as by putting it in the file's group")
	}
	return errno
}

var errIrregular = refuse(statusRefused, "it is not a regular file; raw devices are not served, so mark the tables on it instead")

// open returns a regular file, and its size.
func (p *paths) open(path string) (*os.File, int64, error) {
	root, name, info, err := p.find(path)
	if err != nil {
		return nil, 0, err
	}
	// Merely opening a device can have effects.
	if !info.Mode().IsRegular() {
		return nil, 0, errIrregular
	}
	// It may have been swapped for a pipe since.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, p.judge(nil, err)
	}
	info, err = f.Stat()
	if err = p.judge(info, err); err == nil && !info.Mode().IsRegular() {
		err = errIrregular
	}
	if err != nil {
		_ = f.Close() // it was not even read
		return nil, 0, err
	}
	return f, info.Size(), nil
}

// stat also makes sure that a regular file can be opened.
func (p *paths) stat(path string) (Info, error) {
	f, size, err := p.open(path)
	if errors.Is(err, errIrregular) {
		return Info{}, nil
	} else if err != nil {
		return Info{}, err
	}
	return Info{Size: size, Regular: true}, f.Close()
}
