package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const lockPatience = 10 * time.Second

// transact opens the file for one transaction. bbolt meets damaged pages with a panic, and a
// truncated file with a fault in its memory map; both come back as ErrCorrupt.
func transact(path string, writable bool, work func(*bolt.Tx) error) (err error) {
	var file *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			// A panic within Open leaves the file mapped, and so locked even once it is closed.
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
			_ = file.Close()
			err = fmt.Errorf("%w (%v)", ErrCorrupt, cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly: !writable, Timeout: lockPatience, PreLoadFreelist: true,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	if err != nil {
		return openError(err)
	}
	defer db.Close()
	if writable {
		return db.Update(work)
	}
	return db.View(work)
}

// openError blames the file's content for whatever is not the system's doing.
func openError(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return errors.New("another process keeps the file locked")
	}
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return err
	}
	return fmt.Errorf("%w (%w)", ErrCorrupt, err)
}
