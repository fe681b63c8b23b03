// Sorts a table by the heading that is clicked, and shows the row of #pairs that is chosen.

function sortBy(heading) {
  const ascending = heading.getAttribute('aria-sort') !== 'ascending';
  for (const other of heading.parentNode.cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
  const collator = new Intl.Collator('en', {numeric: true});
  const compare = (a, b) => {
    const [first, second] = [a.dataset.value, b.dataset.value];
    if (first && second) return ascending ? first - second : second - first;
    // Missing values go last in either order.
    if (first || second) return first ? -1 : 1;
    const text = cell => cell.dataset.text ?? cell.textContent;
    return (ascending ? 1 : -1) * collator.compare(text(a), text(b));
  };
  const key = row => row.cells[heading.cellIndex];
  const body = heading.closest('table').tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(key(a), key(b))));
}

function choose(row) {
  if (row.classList.contains('chosen')) return;
  row.parentNode.querySelector('.chosen')?.classList.remove('chosen');
  row.classList.add('chosen');
  viewer.show(row.dataset.scene, row.cells[0].dataset.text);
}

addEventListener('click', event => {
  const heading = event.target.closest('.sorts th');
  if (heading) sortBy(heading);
});
addEventListener('keydown', event => {
  const neighbour = {ArrowDown: 'nextElementSibling', ArrowUp: 'previousElementSibling'}[event.key];
  if (!neighbour || event.target.tagName !== 'TR') return;
  event.preventDefault();
  event.target[neighbour]?.focus();
});
if (byId('pairs')) {
  const body = byId('pairs').tBodies[0];
  for (const type of ['click', 'focusin']) {
    body.addEventListener(type, event => choose(event.target.closest('tr')));
  }
  choose(body.rows[0]);
}
