// Package jsonstream reads a large, untrusted JSON file one value at a time, within limits.
package jsonstream

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Limit is a number of bytes, and the error for input that is over it.
type Limit struct {
	Bytes int64
	Err   error
}

// Decoder is a JSON decoder that keeps its first error. After that its methods read nothing,
// so callers check once, at the end.
type Decoder struct {
	*jsontext.Decoder
	Err error
	// Aborted is true if Err is that of Abort or of a limit, and so is worded for the user.
	Aborted bool

	source      io.Reader
	received    int64
	file, value Limit
	unquoted    []byte
}

// New returns a decoder with a limit on the whole file, and one on any value that is held in memory.
func New(source io.Reader, file, value Limit) *Decoder {
	d := &Decoder{source: source, file: file, value: value}
	// To find duplicates, the decoder would keep every name. Paths need not be UTF-8.
	d.Decoder = jsontext.NewDecoder(d, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return d
}

// Read feeds the embedded decoder, within the limits.
func (d *Decoder) Read(into []byte) (int, error) {
	held := d.received - d.InputOffset()
	switch {
	case d.received > d.file.Bytes:
		d.Abort(d.file.Err)
	case held > d.value.Bytes:
		d.Abort(d.value.Err)
	}
	if d.Err != nil {
		return 0, d.Err
	}
	n, err := d.source.Read(into[:min(int64(len(into)), d.value.Bytes+1-held)])
	d.received += int64(n)
	return n, err
}

// Check keeps err if it is the first error, and reports whether there has been none.
func (d *Decoder) Check(err error) bool {
	if d.Err == nil {
		d.Err = err
	}
	return d.Err == nil
}

// Abort is Check for an error that is worded for the user.
func (d *Decoder) Abort(err error) {
	if d.Err == nil && err != nil {
		d.Err, d.Aborted = err, true
	}
}

// IsCut reports whether the error is that the input ended early.
func (d *Decoder) IsCut() bool {
	return errors.Is(d.Err, io.EOF) || errors.Is(d.Err, io.ErrUnexpectedEOF)
}

// Token passes over one token, and reports whether that succeeded.
func (d *Decoder) Token() bool {
	if d.Err == nil {
		_, err := d.ReadToken()
		d.Check(err)
	}
	return d.Err == nil
}

// Value returns the next value as it is written, or nil. It is valid until the next call.
func (d *Decoder) Value() jsontext.Value {
	if d.Err != nil {
		return nil
	}
	value, err := d.ReadValue()
	d.Check(err)
	return value
}

// Text is Value for a string, without its quotes and escapes.
func (d *Decoder) Text() []byte {
	quoted := d.Value()
	if len(quoted) >= len(`""`) && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left is invalid UTF-8, which is replaced.
	d.unquoted, _ = jsontext.AppendUnquote(d.unquoted[:0], quoted)
	return d.unquoted
}

// Elements calls read for each element of the array that comes next. It must take the element.
func (d *Decoder) Elements(read func()) { d.each(']', read) }

// Members calls read with each name of the object that comes next. The name is valid until read uses
// the decoder. A value that it leaves is skipped.
func (d *Decoder) Members(read func(name []byte)) {
	d.each('}', func() {
		name := d.Text()
		before := d.InputOffset()
		if d.Err == nil {
			read(name)
		}
		if d.Err == nil && d.InputOffset() == before {
			d.Check(d.SkipValue())
		}
	})
}

func (d *Decoder) each(closing jsontext.Kind, read func()) {
	for d.Token(); d.Err == nil && d.PeekKind() != closing; {
		read()
	}
	d.Token()
}

// HasMore reports whether anything follows the outermost value. Reading to the end also has a
// decompressor check its sum.
func (d *Decoder) HasMore() bool {
	if d.Err != nil {
		return false
	}
	_, err := d.ReadToken()
	return !errors.Is(err, io.EOF) && d.Check(err)
}
