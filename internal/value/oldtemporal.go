package value

// appendOldTemporal reads the formats from before MySQL 5.6, which spell a value in decimal digits.
func (c *column) appendOldTemporal(dst []byte, code byte, v uint64) ([]byte, error) {
	switch code {
	case codeOldTimestamp:
		return c.appendInstant(dst, v, 0)
	case codeOldDateTime:
		date, clock := uint32(min(v/1e6, 1e9)), uint32(v%1e6)
		return c.appendMoment(dst, &moment{
			year: date / 10000, month: date / 100 % 100, day: date % 100,
			hour: clock / 10000, minute: clock / 100 % 100, second: clock % 100,
		})
	}
	signed := int64(v<<40) >> 40
	v = uint64(max(signed, -signed))
	micros, ok := clockMicros(signed < 0, v/10000, v/100%100, v%100, 0)
	if !ok {
		return dst, errCorrupt
	}
	return c.appendTime(dst, micros)
}

// appendOldFractional reads the formats of MariaDB 5.3 to 10.0, which count steps of the scale.
func (c *column) appendOldFractional(dst []byte, code byte, v []byte) ([]byte, error) {
	unit := uint64(powersOf10[6-c.Scale])
	switch code {
	case codeOldTimestamp:
		return c.appendInstant(dst, uint64(be.Uint32(v)), bigEndian(v[4:])*unit)
	case codeOldDateTime:
		micros := bigEndian(v) * unit
		days := uint32(micros / microsPerDay)
		m := moment{year: days / 32 / 13, month: days / 32 % 13, day: days % 32}
		m.setClock(micros % microsPerDay)
		return c.appendMoment(dst, &m)
	}
	const zero = timeLimit * microsPerSecond
	micros := int64(bigEndian(v)*unit) - zero
	if max(micros, -micros) >= zero {
		return dst, errCorrupt
	}
	return c.appendTime(dst, micros)
}
