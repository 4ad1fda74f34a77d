package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// MayWrite returns why a file could not be written, or be made together with its directories. It changes nothing.
func MayWrite(path string) error {
	for at := path; ; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist) && filepath.Dir(at) != at:
			continue
		case err != nil:
			return err
		case at == path && info.IsDir():
			return &fs.PathError{Op: "open", Path: path, Err: errors.New("is a directory")}
		}
		if err := writable(at); err != nil {
			return &fs.PathError{Op: "write to", Path: at, Err: err}
		}
		return nil
	}
}
