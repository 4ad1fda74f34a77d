// Package backup writes a store's objects to one file, and makes a data directory of such objects.
//
// # Format 1
//
// The line "keelson backup 1", and then one gzip stream of frames. A frame is a length,
// as a varint, and that many bytes. The first holds the Manifest as JSON. Each of the others
// holds a revision, in 8 big-endian bytes, and a record in format 1 of package bolt, encrypted as it
// would be there. Revisions increase. A file is whole if it has the manifest's number of
// records, and passes their checksums and gzip's.
//
// # Format 2
//
// The same, under the line "keelson backup 2", for a manifest whose level is of a release above 1.34.
package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

const (
	magic       = "keelson backup "
	firstFormat = 1
	// format is the newest.
	format = 2
	// maxFrame is far above the largest object. It bounds what a damaged length costs.
	maxFrame = 64 << 20
)

// A Manifest describes a backup.
type Manifest struct {
	Taken time.Time `json:"taken"`
	// Revision is the store's, and no record's is higher.
	Revision int64 `json:"revision"`
	Objects  int   `json:"objects"`
	// Level is the level that the objects were served at.
	Level level.Stamp `json:"level,omitempty"`
	// Encrypted counts the encrypted objects by their key's description.
	Encrypted map[string]int `json:"encrypted,omitempty"`
	// PKI holds the files of the data directory's pki folder, by name.
	PKI map[string][]byte `json:"pki,omitempty"`
}

// Records yields records in the order of revisions. An error ends it, and may come after the last record.
type Records = iter.Seq2[mvcc.Record, error]

func appendRecord(out []byte, record mvcc.Record) []byte {
	return bolt.AppendRecord(binary.BigEndian.AppendUint64(out, uint64(record.Entry.Revision)), record)
}

// Write writes a backup's file.
func (b *Backup) Write(w io.Writer) error {
	frame, err := json.Marshal(b.Manifest)
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for every later call.
	out := bufio.NewWriterSize(w, 64<<10)
	needed := firstFormat
	if b.Level.IsAboveDefault() {
		needed = format
	}
	fmt.Fprintf(out, "%s%d\n", magic, needed)
	packer, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	for i := 0; ; i++ {
		if _, err := packer.Write(binary.AppendUvarint(nil, uint64(len(frame)))); err != nil {
			return err
		}
		if _, err := packer.Write(frame); err != nil {
			return err
		}
		if i == len(b.Records) {
			break
		}
		frame = appendRecord(frame[:0], b.Records[i])
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return out.Flush()
}

// A Reader reads a backup's file, once.
type Reader struct {
	Manifest
	source *source
	frames *bufio.Reader
	frame  bytes.Buffer
}

// A source keeps a reader's failure apart from what is wrong with its bytes.
type source struct {
	io.Reader
	failure error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure = err
	}
	return n, err
}

// NewReader reads as far as the manifest. Its errors, and those of Records, follow the name of the file and a colon.
func NewReader(file io.Reader) (*Reader, error) {
	r := &Reader{source: &source{Reader: file}}
	in := bufio.NewReaderSize(r.source, 64<<10)
	start, _ := in.Peek(32) // a short file is not a backup either
	if r.source.failure != nil {
		return nil, r.source.failure
	}
	line, _, _ := bytes.Cut(start, []byte("\n"))
	version, marked := strings.CutPrefix(string(line), magic)
	found, err := strconv.Atoi(version)
	switch {
	case len(start) == 0:
		return nil, errors.New("it is empty")
	case !marked:
		return nil, errors.New("it is not a file that keelson backup wrote")
	case err != nil:
		return nil, errors.New("its first line has been changed, as by a copy in text mode")
	case found < firstFormat || found > format:
		return nil, fmt.Errorf("it has format %d, and this keelson reads up to format %d: use the newer keelson that wrote it", found, format)
	}
	_, _ = in.Discard(len(line) + 1) // if that is past the end, the next read says so
	unpacker, err := gzip.NewReader(in)
	if err == nil {
		r.frames = bufio.NewReaderSize(unpacker, 64<<10)
		err = r.readManifest()
	}
	if err != nil {
		return nil, r.explain(err)
	}
	return r, nil
}

func (r *Reader) readManifest() error {
	frame, err := r.nextFrame()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(frame, &r.Manifest); err != nil {
		return err
	}
	if r.Revision <= 0 || r.Revision > 1<<62 || r.Objects < 0 {
		return errors.New("its manifest is not valid")
	}
	for name := range r.PKI {
		if !filepath.IsLocal(name) || name == "." || strings.ContainsAny(name, `/\`) {
			return fmt.Errorf("%q is not the name of a file in pki", name)
		}
	}
	return nil
}

func (r *Reader) nextFrame() ([]byte, error) {
	size, err := binary.ReadUvarint(r.frames)
	if err != nil {
		return nil, err
	}
	if size > maxFrame {
		return nil, fmt.Errorf("it has a record of %d bytes", size)
	}
	r.frame.Reset()
	_, err = io.CopyN(&r.frame, r.frames, int64(size))
	return r.frame.Bytes(), err
}

func (r *Reader) nextRecord(after int64) (mvcc.Record, error) {
	frame, err := r.nextFrame()
	if err != nil {
		return mvcc.Record{}, err
	}
	if len(frame) < 8 {
		return mvcc.Record{}, errors.New("a record has no revision")
	}
	revision := int64(binary.BigEndian.Uint64(frame))
	record, err := bolt.DecodeRecord(revision, frame[8:])
	if err == nil && (revision <= after || revision > r.Revision || record.Entry.Body.IsZero()) {
		err = fmt.Errorf("the record of revision %d does not fit those before it", revision)
	}
	return record, err
}

// Records returns the rest of the file. It is whole only if they end without an error.
func (r *Reader) Records() Records {
	return func(yield func(mvcc.Record, error) bool) {
		var last int64
		for range r.Objects {
			record, err := r.nextRecord(last)
			if !yield(record, r.explain(err)) || err != nil {
				return
			}
			last = record.Entry.Revision
		}
		if _, err := r.frames.ReadByte(); err == nil {
			yield(mvcc.Record{}, r.explain(errors.New("it has more records than it says")))
		} else if !errors.Is(err, io.EOF) {
			yield(mvcc.Record{}, r.explain(err))
		}
	}
}

// Check reads the rest of the file, and fails unless it is whole.
func (r *Reader) Check(step string, progress mvcc.Progress) error {
	done := 0
	for _, err := range r.Records() {
		if err != nil {
			return err
		}
		done++
		progress(step, done, r.Objects)
	}
	return nil
}

func (r *Reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.source.failure != nil:
		return r.source.failure
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short")
	}
	return fmt.Errorf("it is damaged (%w)", err)
}
