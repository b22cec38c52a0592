/** The sample archive's pages, as HTML by title. The first is its main page. */
export const articles: Record<string, string> = {
  "Sea and sky": `
    <p>This small archive comes with Modegate, so that there is something to search before you download a real one.
    Its articles are about finding the way at sea.</p>
    <h2>Articles</h2>
    <ul>
      <li><a href="Tide">Tide</a>: why the sea rises and falls</li>
      <li><a href="Moon">Moon</a>: its phases and its pull</li>
      <li><a href="Lighthouse">Lighthouse</a>: a tower that says where you are</li>
      <li><a href="Compass">Compass</a>: a needle that points nearly north</li>
      <li><a href="Longitude">Longitude</a>: position from a clock</li>
    </ul>
    <h2>Real archives</h2>
    <p>Wikipedia and many other sites are offered as ZIM files in the
    <a href="https://library.kiwix.org">Kiwix library</a>.</p>`,

  Tide: `
    <p>A <b>tide</b> is the regular rise and fall of the sea. Most coasts have two high tides a day, about 12 hours and
    25 minutes apart.</p>
    <h2>Cause</h2>
    <p>The gravity of the <a href="Moon">Moon</a> pulls harder on the near side of the Earth than on the far side, and
    the difference stretches the oceans. The Sun does the same with a little under half the effect.</p>
    <h2>Springs and neaps</h2>
    <p>The range of the tide follows the phases of the <a href="Moon">Moon</a>.</p>
    <table>
      <tr><th>Tide</th><th>Moon</th><th>Range</th></tr>
      <tr><td>Spring</td><td>New or full</td><td>Largest</td></tr>
      <tr><td>Neap</td><td>First or last quarter</td><td>Smallest</td></tr>
    </table>
    <h2>For sailors</h2>
    <p>A harbour that is deep at noon may be mud by evening. Tidal currents also carry a ship away from the course that
    its <a href="Compass">compass</a> shows.</p>`,

  Moon: `
    <p>The <b>Moon</b> is the Earth's only natural satellite. It orbits at a mean distance of about 384,000 kilometres,
    and always turns the same face towards us.</p>
    <h2>Phases</h2>
    <p>The Sun lights half of the Moon, and how much of that half we see changes as it orbits. One new moon follows
    another after about 29.5 days.</p>
    <h2>At sea</h2>
    <p>The Moon's gravity is the main cause of the <a href="Tide">tides</a>. It also moves against the stars by about its
    own width each hour, so navigators have used it as a clock to find their <a href="Longitude">longitude</a>.</p>`,

  Lighthouse: `
    <p>A <b>lighthouse</b> is a tower whose lamp warns ships of a danger or leads them into a harbour.</p>
    <h2>The lens</h2>
    <p>A Fresnel lens gathers the light into a level beam. It is made of rings of glass, and weighs far less than a solid
    lens of the same power.</p>
    <h2>Telling lights apart</h2>
    <p>Each light on a coast has its own colour and rhythm of flashes, which the chart records.</p>
    <h3>Fixing a position</h3>
    <p>Take the <a href="Compass">compass</a> bearings of two lights and draw both lines on the chart. The ship is where
    they cross.</p>`,

  Compass: `
    <p>A <b>compass</b> is a magnet that is free to turn, and so lines up with the Earth's magnetic field. It gives a ship
    its direction when neither stars nor a <a href="Lighthouse">lighthouse</a> can be seen.</p>
    <h2>Errors</h2>
    <p>A navigator corrects for two errors.</p>
    <ol>
      <li><i>Variation</i> is the angle between magnetic north and true north. It depends on the place, and drifts over
      the years.</li>
      <li><i>Deviation</i> comes from the ship's own iron, and depends on its heading.</li>
    </ol>`,

  Longitude: `
    <p><b>Longitude</b> says how far east or west a place lies, as an angle from the meridian of Greenwich.</p>
    <h2>Time is distance</h2>
    <p>The Earth turns 15 degrees in an hour. A navigator who sees the Sun at its highest when a clock set to Greenwich
    time shows three in the afternoon is about 45 degrees west.</p>
    <h2>Keeping time at sea</h2>
    <p>A pendulum is of no use on a rolling ship. The eighteenth century found two answers: a spring-driven clock called
    the marine chronometer, and measuring the angle between the <a href="Moon">Moon</a> and a star.</p>`,
};
