// Sorts the table #pairs by the heading that is clicked, and shows the pair that is chosen.

function sortBy(table, heading) {
  const ascending = heading.getAttribute('aria-sort') !== 'ascending';
  for (const other of heading.parentNode.cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
  const collator = new Intl.Collator('en', {numeric: true});
  const compare = (a, b) => {
    if ('text' in a) return (ascending ? 1 : -1) * collator.compare(a.text, b.text);
    // Missing values go last in either order.
    if (!('value' in a && 'value' in b)) return ('value' in b) - ('value' in a);
    return ascending ? a.value - b.value : b.value - a.value;
  };
  const key = row => row.cells[heading.cellIndex].dataset;
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(key(a), key(b))));
}

function choose(row) {
  row.parentNode.querySelector('.chosen')?.classList.remove('chosen');
  row.classList.add('chosen');
  showPictures(document.getElementById(`pictures-${row.dataset.pictures}`),
               row.cells[0].dataset.text);
}

const pairTable = document.getElementById('pairs');
if (pairTable) {
  pairTable.tHead.addEventListener('click', event => sortBy(pairTable, event.target.closest('th')));
  const body = pairTable.tBodies[0];
  for (const type of ['click', 'focusin']) {
    body.addEventListener(type, event => choose(event.target.closest('tr')));
  }
  body.addEventListener('keydown', event => {
    const neighbour = {ArrowDown: 'nextElementSibling', ArrowUp: 'previousElementSibling'}[event.key];
    if (!neighbour) return;
    event.preventDefault();
    event.target.closest('tr')[neighbour]?.focus();
  });
  choose(body.rows[0]);
}
