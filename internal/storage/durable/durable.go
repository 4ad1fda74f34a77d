// Package durable writes files so that they outlast a power failure.
package durable

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// WriteFile replaces a file all at once, making its directory if need be.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := MakeDirectory(dir); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return SyncDirectory(dir)
}

// Refresh is WriteFile for a file that can be made again, and that is needed even when its disk is full.
// It leaves alone a file that is right already. If there is no room for a second copy, it overwrites the first.
func Refresh(path string, data []byte, mode fs.FileMode) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode() != mode {
		return WriteFile(path, data, mode)
	}
	if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, data) {
		return nil
	}
	if err := WriteFile(path, data, mode); !LacksSpace(err) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, file.Close())
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync(), file.Close())
}

// LacksSpace reports whether an error says that the disk, or the user's share of it, has no room for more.
func LacksSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// MakeDirectory makes a directory and its parents where they are missing, for their owner alone.
func MakeDirectory(dir string) error {
	var missing []string
	for above := filepath.Clean(dir); above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Stat(above); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, above)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, made := range missing {
		_ = SyncDirectory(filepath.Dir(made)) // which may not be ours to read
	}
	return nil
}

// SyncDirectory makes the names in a directory durable.
func SyncDirectory(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot sync a directory
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
