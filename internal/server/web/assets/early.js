// A classic script, so that a chosen theme is in force before the first paint.
try {
  const theme = localStorage.getItem('syphon-theme');
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage is forbidden, and the system's theme applies.
}
