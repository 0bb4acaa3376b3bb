//go:build !unix

package jsonl

import "os"

// On this system only the fence keeps two processes apart, and a directory
// cannot be synced.

func tryLock(*os.File) (bool, error) { return true, nil }

func syncDir(string) error { return nil }
