package history

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes is twice what a write can fill with its request and response. Longer lines are
// responses to lists.
const maxLineBytes = 12 << 20

// decoded undoes gzip, and the byte-order mark and UTF-16 that Windows shells add.
func decoded(log io.Reader) (io.Reader, error) {
	head := bufio.NewReader(log)
	magic, err := head.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	log = head
	if bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if log, err = gzip.NewReader(head); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(log, unicode.BOMOverride(transform.Nop)), nil
}

// eachLine streams the lines that are not blank, with their numbers. A line over maxLineBytes is
// passed as nil. The bytes are only valid during the call.
func eachLine(ctx context.Context, log io.Reader, visit func(number int64, line []byte)) error {
	lines := bufio.NewReaderSize(log, maxLineBytes)
	for number := int64(1); ctx.Err() == nil; number++ {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			visit(number, nil)
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
		} else if line = bytes.TrimSpace(line); len(line) > 0 {
			visit(number, line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
