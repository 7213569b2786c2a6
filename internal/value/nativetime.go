package value

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// secondsToTarget separates the epoch of Unix from PostgreSQL's. Package time knows all of
// PostgreSQL's years, which a moment does not.
const (
	secondsToTarget = 946684800
	secondsPerDay   = microsPerDay / microsPerSecond
)

// infinity takes either one, and returns the largest integer of so many bits or the smallest.
func (s *scanner) infinity(bits int) (v int64, found bool) {
	largest := int64(1)<<(bits-1) - 1
	if s.skip("infinity") {
		return largest, true
	}
	return -largest - 1, s.skip("-infinity")
}

// days takes a date, and the era from the end of the text.
func (s *scanner) days() int64 {
	rest, bc := bytes.CutSuffix(*s, []byte(" BC"))
	*s = rest
	year, month, day := s.unsigned(), -s.signed(), -s.signed()
	date := time.Date(int(pick(bc, 1-year, year)), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	return (date.Unix() - secondsToTarget) / secondsPerDay
}

// clock takes a sign and hours, with any minutes and seconds, and returns microseconds.
func (s *scanner) clock() int64 {
	sign, micros := s.sign(), s.unsigned()*3600*microsPerSecond
	for unit := int64(60 * microsPerSecond); s.skip(":"); unit /= 60 {
		micros += s.unsigned() * unit
	}
	if s.skip(".") {
		unit := int64(microsPerSecond)
		for _, digit := range s.digits() {
			unit /= 10
			micros += int64(digit-'0') * unit
		}
	}
	return sign * micros
}

func readDate(dst []byte, s scanner) ([]byte, bool) {
	days, endless := s.infinity(32)
	if !endless {
		days = s.days()
	}
	return be.AppendUint32(dst, uint32(days)), len(s) == 0
}

func readTimestamp(dst []byte, s scanner) ([]byte, bool) {
	micros, ok := s.infinity(64)
	if !ok {
		micros, ok = s.days()*microsPerDay, s.skip(" ")
		micros += s.clock()
		micros -= s.clock()
	}
	return be.AppendUint64(dst, uint64(micros)), ok && len(s) == 0
}

func readTime(dst []byte, s scanner) ([]byte, bool) {
	if dst = be.AppendUint64(dst, uint64(s.clock())); len(s) > 0 {
		dst = be.AppendUint32(dst, uint32(-s.clock()/microsPerSecond))
	}
	return dst, len(s) == 0
}

func readInterval(dst []byte, s scanner) ([]byte, bool) {
	var months, days int64
	micros, endless := s.infinity(64)
	if endless {
		months, days = micros>>32, micros>>32
	} else {
		micros = 0
	}
	for len(s) > 0 {
		whole := s
		switch n := s.signed(); {
		case s.skip(" year"):
			months += 12 * n
		case s.skip(" mon"):
			months += n
		case s.skip(" day"):
			days += n
		case s.skip(":"):
			s = whole
			micros = s.clock()
		default:
			return dst, false
		}
		s.skip("s")
		s.skip(" ")
	}
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(micros)), uint32(days)), uint32(months)), true
}

func appendInfinity(dst []byte, sign int64) []byte {
	return append(dst, pick(sign > 0, "infinity", "-infinity")...)
}

func appendDay(dst []byte, days int64) (out []byte, era string) {
	year, month, day := time.Unix(days*secondsPerDay+secondsToTarget, 0).UTC().Date()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	if year >= 10000 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	m := moment{year: uint32(year % 10000), month: uint32(month), day: uint32(day)}
	return m.appendTo(dst, false, 0), era
}

func appendClockText(dst []byte, micros uint64) []byte {
	hours := micros / (3600 * microsPerSecond)
	if hours >= 100 {
		dst = strconv.AppendUint(dst, hours/100, 10)
	}
	var m moment
	m.setClock(micros - hours/100*100*3600*microsPerSecond)
	return m.appendClock(dst, pick(m.micro == 0, 0, 6))
}

func appendSignedClock(dst []byte, micros int64) []byte {
	return appendClockText(append(dst, pick[byte](micros < 0, '-', '+')), uint64(pick(micros < 0, -micros, micros)))
}

func writeDate(dst, v []byte) []byte {
	days := int64(int32(be.Uint32(v)))
	if days == math.MaxInt32 || days == math.MinInt32 {
		return appendInfinity(dst, days)
	}
	dst, era := appendDay(dst, days)
	return append(dst, era...)
}

func writeTimestamp(zone string) func(dst, v []byte) []byte {
	return func(dst, v []byte) []byte {
		micros := int64(be.Uint64(v))
		if micros == math.MaxInt64 || micros == math.MinInt64 {
			return appendInfinity(dst, micros)
		}
		days, clock := micros/microsPerDay, micros%microsPerDay
		if clock < 0 {
			days, clock = days-1, clock+microsPerDay
		}
		dst, era := appendDay(dst, days)
		return append(append(appendClockText(append(dst, ' '), uint64(clock)), zone...), era...)
	}
}

func writeTime(dst, v []byte) []byte {
	if dst = appendClockText(dst, be.Uint64(v)); len(v) > 8 {
		dst = appendSignedClock(dst, -int64(int32(be.Uint32(v[8:])))*microsPerSecond)
	}
	return dst
}

func endlessInterval(v []byte) bool {
	micros := int64(be.Uint64(v))
	word := uint32(micros >> 32)
	return (micros == math.MaxInt64 || micros == math.MinInt64) && be.Uint32(v[8:]) == word && be.Uint32(v[12:]) == word
}

// writeInterval gives each part a sign, so that none takes another's under any IntervalStyle.
func writeInterval(dst, v []byte) []byte {
	micros := int64(be.Uint64(v))
	if endlessInterval(v) {
		return appendInfinity(dst, micros)
	}
	for i, unit := range [...]string{" mons ", " days "} {
		if n := int64(int32(be.Uint32(v[12-4*i:]))); n != 0 {
			dst = append(strconv.AppendInt(append(dst, pick(n > 0, "+", "")...), n, 10), unit...)
		}
	}
	return appendSignedClock(dst, micros)
}
