package fsguard

import "golang.org/x/sys/windows"

// A reparse point is a link only if its tag says that it stands for another
// name. The others, such as OneDrive's placeholders and deduplicated files, are
// ordinary files and folders whose content a driver supplies.
const (
	nameSurrogate = 0x20000000 // the bit that IsReparseTagNameSurrogate tests
	tagUnixSocket = 0x80000023 // IO_REPARSE_TAG_AF_UNIX
)

// reparseTag returns 0 for what is no reparse point.
func reparseTag(h windows.Handle, attributes uint32) (uint32, error) {
	if attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return 0, nil
	}
	info, err := query[struct{ _, tag uint32 }](h, windows.FileAttributeTagInfo)
	return info.tag, err
}

func kindOf(attributes, tag uint32) Kind {
	switch {
	case tag == windows.IO_REPARSE_TAG_SYMLINK:
		return Link
	case tag&nameSurrogate != 0:
		return Junction
	case tag == tagUnixSocket:
		return Special
	case attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		return Folder
	}
	return File
}

// openContent is ntOpen for reading or writing what an entry holds. Opening a
// placeholder itself goes around its driver, so that is opened again the usual
// way, and must prove to be the same entry.
func openContent(dir windows.Handle, name string, access, disposition, options uint32) (windows.Handle, error) {
	h, err := ntOpen(dir, name, access, shareAll, disposition, options)
	if err != nil {
		return 0, err
	}
	basic, err := query[basicInfo](h, windows.FileBasicInfo)
	if err == nil && basic.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return h, nil
	}
	itself, err := statHandle(h)
	if err == nil && itself.Kind != File && itself.Kind != Folder {
		return h, nil // the caller refuses it
	}
	defer closeHandle(h)
	if err != nil {
		return 0, err
	}
	content, err := ntCreate(dir, name, access, shareAll, windows.FILE_OPEN, options)
	if err != nil {
		return 0, err
	}
	st, err := statHandle(content)
	if err == nil && st.identity() != itself.identity() {
		err = windows.ERROR_REPARSE_TAG_MISMATCH
	}
	if err != nil {
		closeHandle(content)
		return 0, err
	}
	return content, nil
}
