package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// access is what a document would do with a path.
type access uint8

const (
	readFile access = iota
	writeFile
	writeFolder
	runClient
)

// These quote no path, which may have come from a reference.
var refusals = [...]error{
	readFile:    errors.New("this server does not let a pipeline read that file; put it in a folder given to --allow-read"),
	writeFile:   errors.New("this server does not let a pipeline write that file; name one in a folder given to --allow-write"),
	writeFolder: errors.New("this server does not let a pipeline write to that folder; remove the key, or name one in a folder given to --allow-write"),
	runClient:   errors.New("this server does not let a pipeline use the client in that folder; remove the key, or name a folder given to --allow-client"),
}

// admit returns the path to use in place of an absolute one, if the limits allow it.
func (l *Limits) admit(path string, use access) (string, error) {
	if l == nil {
		return path, nil
	}
	allowed, denied := l.Write, l.Deny
	switch use {
	case readFile:
		allowed = slices.Concat(l.Read, l.Write)
	case runClient:
		allowed, denied = l.Clients, nil
	}
	allowed = followAll(allowed)
	// On Windows, even to look at a path may be to sign in to another host.
	if !slices.ContainsFunc(allowed, func(dir string) bool { return strings.EqualFold(filepath.VolumeName(dir), filepath.VolumeName(path)) }) {
		return "", refusals[use]
	}
	path, ok := follow(path)
	if !ok || !permits(allowed, followAll(denied), path, use) {
		return "", refusals[use]
	}
	if use == writeFile || use == writeFolder {
		// What is written among a client's libraries could be run.
		if longestMatch(followAll(append([]string{os.Getenv(ClientVariable), UsualClient, os.Getenv(SybaseVariable)}, l.Clients...)), path) > 0 {
			return "", refusals[use]
		}
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return "", errors.New("that is a device, a pipe or a socket, which a server does not let a pipeline open; name a plain file")
	}
	return path, nil
}

func permits(allowed, denied []string, path string, use access) bool {
	if use == runClient {
		return slices.Contains(allowed, path)
	}
	if use == writeFolder && slices.ContainsFunc(denied, func(d string) bool { return within(path, d) }) {
		return false
	}
	depth := longestMatch(allowed, path)
	// A denied file may be a SQLite database, part of which lies beside it.
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if longestMatch(denied, strings.TrimSuffix(folded(path), suffix)) >= depth {
			return false
		}
	}
	return true
}

// longestMatch is the length of the longest of the folders that is or holds the path, or 0.
func longestMatch(folders []string, path string) (length int) {
	for _, folder := range folders {
		if within(folder, path) {
			length = max(length, len(folder))
		}
	}
	return length
}

func within(folder, path string) bool {
	rel, err := filepath.Rel(folded(folder), folded(path))
	return err == nil && filepath.IsLocal(rel)
}

// folded is a path as the usual file system of this platform compares it.
func folded(path string) string {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(path)
	}
	return path
}

// follow returns the one name of a path that need not exist. It fails if that cannot be known,
// as for a link to nothing, through which a file could be created anywhere.
func follow(path string) (string, bool) {
	missing := ""
	for path = filepath.Clean(path); ; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, missing), true
		}
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return "", false
		}
		missing = filepath.Join(filepath.Base(path), missing)
	}
}

func followAll(paths []string) []string {
	var all []string
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			if resolved, ok := follow(abs); ok {
				abs = resolved
			}
			all = append(all, abs)
		}
	}
	return all
}
