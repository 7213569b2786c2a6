package value

import (
	"math"

	"github.com/plumline/plumline/internal/change"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86400 * microsPerSecond
	// unixToTarget is the seconds from 1970 to 2000, which is PostgreSQL's epoch.
	unixToTarget = 946684800
	// timeLimit is the seconds in 839 hours, which no TIME reaches.
	timeLimit = 839 * 3600

	// Calendar sums count days from 1 March of the year -400: years then end in their leap day,
	// and no count is negative.
	daysPer400Years = 146097
	daysToTarget    = 730425 + daysPer400Years
)

// A moment is a date and time of day as the source stores it, which need not be in any calendar.
type moment struct {
	year, month, day, hour, minute, second, micro uint32
}

var monthDays = [...]uint32{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// inCalendar reports whether the date exists. To the source, the year 0 is no leap year.
func (m *moment) inCalendar() bool {
	if m.month > 12 || m.day == 0 {
		return false
	}
	return m.day <= monthDays[m.month] ||
		m.month == 2 && m.day == 29 && m.year%4 == 0 && m.year != 0 && (m.year%100 != 0 || m.year%400 == 0)
}

// days returns the days since PostgreSQL's epoch.
func (m *moment) days() int64 {
	year, month := m.year+400, m.month-3
	if m.month < 3 {
		year, month = year-1, m.month+9
	}
	return int64(year*365+year/4-year/100+year/400+(153*month+2)/5+m.day-1) - daysToTarget
}

func momentOfDays(days int64) moment {
	n := uint32(days + daysToTarget)
	era, day := n/daysPer400Years, n%daysPer400Years
	year := (day - day/1460 + day/36524 - day/146096) / 365
	day -= year*365 + year/4 - year/100
	month := (5*day + 2) / 153
	m := moment{year: era*400 + year - 400, month: month + 3, day: day - (153*month+2)/5 + 1}
	if m.month > 12 {
		m.year, m.month = m.year+1, m.month-12
	}
	return m
}

func momentOfMicros(micros int64) moment {
	days, micros := micros/microsPerDay, micros%microsPerDay
	if micros < 0 {
		days, micros = days-1, micros+microsPerDay
	}
	m := momentOfDays(days)
	m.setClock(uint64(micros))
	return m
}

func (m *moment) setClock(micros uint64) {
	seconds := uint32(micros / microsPerSecond)
	m.hour, m.minute, m.second, m.micro = seconds/3600, seconds/60%60, seconds%60, uint32(micros%microsPerSecond)
}

// appendTo prints m as the source does.
func (m *moment) appendTo(dst []byte, withClock bool, scale int) []byte {
	dst = appendPair(appendPair(dst, m.year/100), m.year%100)
	dst = appendPair(append(dst, '-'), m.month)
	dst = appendPair(append(dst, '-'), m.day)
	if withClock {
		dst = m.appendClock(append(dst, ' '), scale)
	}
	return dst
}

func (m *moment) appendClock(dst []byte, scale int) []byte {
	if m.hour >= 100 {
		dst = append(dst, byte('0'+m.hour/100))
	}
	dst = appendPair(dst, m.hour%100)
	dst = appendPair(append(dst, ':'), m.minute)
	dst = appendPair(append(dst, ':'), m.second)
	if scale > 0 {
		dst = appendPair(appendPair(appendPair(append(dst, '.'), m.micro/10000), m.micro/100%100), m.micro%100)
		dst = dst[:len(dst)-6+scale]
	}
	return dst
}

func appendPair(dst []byte, v uint32) []byte { return append(dst, byte('0'+v/10), byte('0'+v%10)) }

func appendTimeText(dst []byte, micros int64, scale int) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	var m moment
	m.setClock(uint64(micros))
	return m.appendClock(dst, scale)
}

func clockMicros(negative bool, hour, minute, second, micro uint64) (micros int64, ok bool) {
	micros = int64((hour*3600+minute*60+second)*microsPerSecond + micro)
	return pick(negative, -micros, micros), hour < timeLimit/3600 && minute < 60 && second < 60 && micro < microsPerSecond
}

func (m *moment) wellFormed() bool {
	return m.year <= 9999 && m.month <= 12 && m.day <= 31 &&
		m.hour < 24 && m.minute < 60 && m.second < 60 && m.micro < microsPerSecond
}

// appendMoment writes a DATE, a DATETIME, or a TIMESTAMP in UTC.
func (c *column) appendMoment(dst []byte, m *moment) ([]byte, error) {
	switch {
	case !m.wellFormed():
		return dst, errCorrupt
	case c.form == asText:
		dst, start := openField(dst)
		return closeField(m.appendTo(dst, c.family != dates, c.Scale), start)
	case !m.inCalendar():
		return c.appendNoDate(dst, m), nil
	case c.form == asDate:
		return appendField32(dst, uint32(m.days())), nil
	}
	seconds := m.days()*86400 + int64(m.hour*3600+m.minute*60+m.second)
	return appendField64(dst, uint64(seconds*microsPerSecond+int64(m.micro))), nil
}

// appendNoDate writes the stand-in for a zero or impossible date.
func (c *column) appendNoDate(dst []byte, m *moment) []byte {
	switch {
	case !c.tracing():
	case *m == moment{}:
		c.trace.zeroDates[c.place]++
	default:
		c.record(change.ImpossibleDate, m.appendTo(nil, c.family != dates, c.Scale))
	}
	switch {
	case !c.inKey:
		return change.AppendMarker(dst, change.Null)
	case c.form == asDate:
		return appendField32(dst, 1<<31) // -infinity is the lowest integer
	default:
		return appendField64(dst, 1<<63)
	}
}

// appendInstant writes a TIMESTAMP from Unix time, where 0 is the zero date.
func (c *column) appendInstant(dst []byte, seconds, micro uint64) ([]byte, error) {
	micros := (int64(seconds)-unixToTarget)*microsPerSecond + int64(micro)
	switch {
	case micro >= microsPerSecond:
		return dst, errCorrupt
	case seconds == 0 && micro == 0:
		return c.appendMoment(dst, &moment{})
	case c.form == asText:
		m := momentOfMicros(micros)
		return c.appendMoment(dst, &m)
	}
	return appendField64(dst, uint64(micros)), nil
}

func (c *column) appendTime(dst []byte, micros int64) ([]byte, error) {
	if c.form == asText {
		dst, start := openField(dst)
		return closeField(appendTimeText(dst, micros, c.Scale), start)
	}
	// An interval is microseconds, days and months.
	return be.AppendUint64(be.AppendUint64(be.AppendUint32(dst, 16), uint64(micros)), 0), nil
}

// momentOfField reads a date or timestamp of the target. -infinity is the zero date.
func momentOfField(v []byte) moment {
	if len(v) == 4 {
		if days := int32(be.Uint32(v)); days != math.MinInt32 {
			return momentOfDays(int64(days))
		}
	} else if micros := int64(be.Uint64(v)); micros != math.MinInt64 {
		return momentOfMicros(micros)
	}
	return moment{}
}

// unpackMoment reads the bit fields that DATETIME has in the binlog and in JSON.
func unpackMoment(v, micro uint64) moment {
	months := uint32(v >> 22)
	return moment{
		year: months / 13, month: months % 13, day: uint32(v >> 17 & 31),
		hour: uint32(v >> 12 & 31), minute: uint32(v >> 6 & 63), second: uint32(v & 63), micro: uint32(micro),
	}
}

// unpackTime reads the signed bit fields that TIME has in the binlog and in JSON, whose last
// fractionBytes count steps of unit microseconds.
func unpackTime(packed int64, fractionBytes int, unit uint64) (micros int64, ok bool) {
	v := uint64(max(packed, -packed))
	clock, fraction := v>>(8*fractionBytes), v&(1<<(8*fractionBytes)-1)
	return clockMicros(packed < 0, clock>>12, clock>>6&63, clock&63, fraction*unit)
}
